//! The server as the console's [`Backend`].

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use config::Setting;
use console::{Accepted, Accepting, Backend, MAX_CONNECTIONS, Remote, Site};
use engine::{Engine, Freshness, Origin};
use tokio::net::TcpStream;

use crate::cluster::Cluster;
use crate::net::{Workers, is_kept_out};
use crate::process::descriptors;
use crate::tls::{self, TlsStream};

/// The HTTP service for one address.
pub fn site(workers: &Arc<Workers>, cluster: &Arc<Cluster>) -> Arc<Site> {
    let backend = ServerBackend { workers: Arc::clone(workers), cluster: Arc::clone(cluster) };
    Site::new(Arc::new(backend), descriptors::share(MAX_CONNECTIONS))
}

struct ServerBackend {
    workers: Arc<Workers>,
    cluster: Arc<Cluster>,
}

impl ServerBackend {
    fn engine(&self) -> &Engine {
        &self.workers.services.engine
    }
}

impl Backend for ServerBackend {
    fn accept(&self, stream: TcpStream) -> Accepting<'_> {
        Box::pin(async {
            let config = self.engine().config();
            if !config.http_tls {
                return Ok(Accepted { stream: Box::new(stream), certificate_user: None });
            }
            let context = self.workers.services.process.tls.server()?;
            let stream = TlsStream::accept(&context, stream).await?;
            let name = tls::common_name(stream.state());
            let certificate_user = name.filter(|_| config.tls_auth_clients_user == "CN");
            Ok(Accepted { stream: Box::new(stream), certificate_user })
        })
    }

    fn connect(&self, remote: &Remote) -> io::Result<UnixStream> {
        let (socket, served) = UnixStream::pair()?;
        descriptors::check_accepted(&socket)?;
        descriptors::check_accepted(&served)?;
        served.set_nonblocking(true)?;
        let origin = Origin {
            address: remote.address.to_string(),
            local_address: remote.local_address.to_string(),
            descriptor: served.as_raw_fd(),
            is_local: remote.is_local(),
            is_console: true,
            certificate_user: remote.certificate_user.clone(),
            ..Origin::default()
        };
        self.workers.deal(origin, served, tokio::net::UnixStream::from_std);
        Ok(socket)
    }

    fn keeps_out(&self, remote: &Remote) -> bool {
        is_kept_out(self.engine(), remote.is_local())
    }

    fn host_names(&self) -> Vec<String> {
        self.engine().config().http_hosts.clone()
    }

    fn reason_not_ready(&self) -> Option<&'static str> {
        let restrictions = self.engine().restrictions();
        if restrictions.loading {
            Some("loading the data")
        } else if restrictions.replica == Some(Freshness::Stale) {
            Some("not in sync with its primary")
        } else if restrictions.busy.is_some() {
            Some("busy with a script")
        } else if self.cluster.is_down(&self.engine().config()) {
            Some("the cluster is down")
        } else {
            None
        }
    }

    fn lets_client_run(&self, client_id: u64, name: &str, arguments: &[&[u8]]) -> bool {
        self.engine().lets_client_run(client_id, name, arguments)
    }

    fn event_setting(&self) -> String {
        let setting = Setting::find(b"notify-keyspace-events").expect("it is in the table");
        String::from_utf8_lossy(&setting.value(&self.engine().config())).into_owned()
    }

    fn module_types(&self) -> Vec<(&'static str, store::Preview)> {
        self.engine().keyspace.module_types.iter().map(|it| (it.name, it.preview)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protected_mode_keeps_other_machines_out() {
        for (password, is_kept_out) in [("", true), ("secret", false)] {
            let dir = tempfile::tempdir().unwrap();
            let args =
                ["--dir", dir.path().to_str().unwrap(), "--save", "", "--requirepass", password];
            let server = crate::Server::start_on_free_port(args).unwrap();
            let (services, parts) = server.services();
            let (workers, _runtimes) = Workers::start(services).unwrap();
            let backend =
                ServerBackend { workers: Arc::new(workers), cluster: Arc::clone(&parts.cluster) };
            let address = "192.0.2.1:1".parse().unwrap();
            let stranger = Remote { address, local_address: address, certificate_user: None };
            assert_eq!(backend.keeps_out(&stranger), is_kept_out);
        }
    }
}
