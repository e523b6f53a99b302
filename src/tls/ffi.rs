//! The few calls of OpenSSL's that the `openssl` crate does not wrap.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::ptr;

use foreign_types::ForeignType;
use openssl::error::ErrorStack;
use openssl::ssl::SslContextBuilder;
use openssl::x509::X509;
use openssl_sys as sys;

unsafe extern "C" {
    fn SSL_CTX_set_timeout(context: *mut sys::SSL_CTX, seconds: c_long) -> c_long;

    fn PEM_read_bio_X509_AUX(
        source: *mut sys::BIO,
        reused: *mut *mut sys::X509,
        ask_for_passphrase: sys::pem_password_cb,
        argument: *mut c_void,
    ) -> *mut sys::X509;
}

/// The certificates in a PEM text, read as OpenSSL reads a file of authorities. Unlike
/// `X509::stack_from_pem`, this keeps what a TRUSTED CERTIFICATE says it may be trusted for.
pub fn certificates(text: &[u8]) -> Result<Vec<X509>, ErrorStack> {
    extern "C" fn no_passphrase(_: *mut c_char, _: c_int, _: c_int, _: *mut c_void) -> c_int {
        -1
    }
    let len = c_int::try_from(text.len()).expect("the size of a file is limited");
    let mut found = Vec::new();
    // SAFETY: the source borrows `text` and is freed here, and each certificate is ours to own.
    unsafe {
        let source = sys::BIO_new_mem_buf(text.as_ptr().cast(), len);
        if source.is_null() {
            return Err(ErrorStack::get());
        }
        loop {
            let next = PEM_read_bio_X509_AUX(
                source,
                ptr::null_mut(),
                Some(no_passphrase),
                ptr::null_mut(),
            );
            if next.is_null() {
                break;
            }
            found.push(X509::from_ptr(next));
        }
        sys::BIO_free_all(source);
    }
    let errors = ErrorStack::get();
    let is_at_end = errors.errors().last().is_some_and(|last| {
        last.library_code() == sys::ERR_LIB_PEM && last.reason_code() == sys::PEM_R_NO_START_LINE
    });
    if is_at_end { Ok(found) } else { Err(errors) }
}

/// The crate's own call panics at a path that is not UTF-8.
pub fn trust_folder(context: &mut SslContextBuilder, folder: &CStr) -> Result<(), ErrorStack> {
    // SAFETY: the context is live, and OpenSSL copies the name.
    let status = unsafe {
        sys::SSL_CTX_load_verify_locations(context.as_ptr(), ptr::null(), folder.as_ptr())
    };
    if status == 1 { Ok(()) } else { Err(ErrorStack::get()) }
}

pub fn set_session_timeout(context: &mut SslContextBuilder, seconds: i32) {
    // SAFETY: the context is live.
    unsafe { SSL_CTX_set_timeout(context.as_ptr(), seconds.into()) };
}

/// Has OpenSSL pick Diffie-Hellman parameters that are as strong as the certificate's key.
pub fn choose_dh_parameters(context: &mut SslContextBuilder) {
    // SAFETY: the context is live.
    unsafe { sys::SSL_CTX_set_dh_auto(context.as_ptr(), 1) };
}
