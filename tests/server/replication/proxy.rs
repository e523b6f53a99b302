//! Stands between a replica and its primary, and cuts, holds or damages what the primary sends.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// What happens to a link once this many bytes have passed.
#[derive(Clone, Copy)]
pub enum Mishap {
    None,
    Cut(usize),
    Flip(usize),
    /// Until [`Proxy::release`].
    Hold(usize),
    /// Whatever has passed, the link is cut in place of a request that has this text.
    CutAtRequest(&'static str),
}

#[derive(Default)]
struct Shared {
    is_released: AtomicBool,
    is_closed: AtomicBool,
    links: AtomicUsize,
    open: Mutex<Vec<TcpStream>>,
}

pub struct Proxy {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    /// `plan` says what happens to each link in turn.
    pub fn start(primary: SocketAddr, mut plan: impl FnMut() -> Mishap + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = Arc::clone(&proxy.shared);
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !shared.is_closed.load(SeqCst))
            {
                let Ok(far) = TcpStream::connect(primary) else { continue };
                let (mishap, clone) = (plan(), |socket: &TcpStream| socket.try_clone().unwrap());
                shared.links.fetch_add(1, SeqCst);
                *shared.open.lock().unwrap() = vec![clone(&near), clone(&far)];
                let (to_requests, to_replies) = match mishap {
                    Mishap::CutAtRequest(_) => (mishap, Mishap::None),
                    _ => (Mishap::None, mishap),
                };
                for (from, to, mishap) in
                    [(clone(&near), clone(&far), to_requests), (far, near, to_replies)]
                {
                    let shared = Arc::clone(&shared);
                    thread::spawn(move || forward(from, to, mishap, &shared));
                }
            }
        });
        proxy
    }

    /// With these mishaps for the first links, and none afterwards.
    pub fn with(primary: SocketAddr, mishaps: &[Mishap]) -> Self {
        let mut mishaps = Vec::from(mishaps).into_iter();
        Self::start(primary, move || mishaps.next().unwrap_or(Mishap::None))
    }

    pub fn links(&self) -> usize {
        self.shared.links.load(SeqCst)
    }

    pub fn release(&self) {
        self.shared.is_released.store(true, SeqCst);
    }

    pub fn cut(&self) {
        self.shared.open.lock().unwrap().iter().for_each(|it| _ = it.shutdown(Shutdown::Both));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        self.release();
        self.cut();
        _ = TcpStream::connect(self.address);
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, mishap: Mishap, shared: &Shared) {
    let (mut buffer, mut passed) = (vec![0; 64 * 1024], 0);
    to.set_nodelay(true).unwrap();
    while let Ok(size @ 1..) = from.read(&mut buffer) {
        let reaches = |at: usize| (passed..passed + size).contains(&at);
        match mishap {
            Mishap::Cut(at) if reaches(at) => {
                _ = to.write_all(&buffer[..at - passed]);
                break;
            }
            Mishap::CutAtRequest(text)
                if memchr::memmem::find(&buffer[..size], text.as_bytes()).is_some() =>
            {
                break;
            }
            Mishap::Flip(at) if reaches(at) => buffer[at - passed] ^= 1,
            Mishap::Hold(at) if reaches(at) => {
                while !shared.is_released.load(SeqCst) {
                    thread::sleep(Duration::from_millis(1));
                }
            }
            _ => {}
        }
        if to.write_all(&buffer[..size]).is_err() {
            break;
        }
        passed += size;
    }
    _ = to.shutdown(Shutdown::Write);
    _ = from.shutdown(Shutdown::Both);
}
