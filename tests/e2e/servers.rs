//! Servers on loopback: files over HTTP, and a relay that can spoil the way to the API server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;

/// Gives `answer` the path and body of each request, and returns its own host and port.
/// Each connection has a task of its own: git opens several at once, and waits for ever on one that is not served.
pub fn serve(answer: impl Fn(&str, &[u8]) -> Response<Vec<u8>> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (address, answer) = (listener.local_addr().unwrap().to_string(), Arc::new(answer));
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let answer = Arc::clone(&answer);
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            hyper::Result::Ok(answer(head.uri.path(), &body).map(Full::<Bytes>::from))
        }
    });
    let accept = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(client), service.clone()));
        }
    };
    thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap().block_on(accept));
    address
}

pub fn serve_files(folder: PathBuf) -> String {
    serve(move |path, _| match fs::read(folder.join(path.trim_start_matches('/'))) {
        Ok(bytes) => Response::new(bytes),
        Err(_) => Response::builder().status(404).body(Vec::new()).unwrap(),
    })
}

/// A real OCI registry, which keeps its files in `folder`.
pub struct Registry {
    pub address: String,
    process: Child,
}

impl Registry {
    pub fn start(folder: PathBuf) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let config = serde_json::json!({"version": "0.1", "http": {"addr": address}, "storage": {"filesystem": {"rootdirectory": folder}}});
        fs::write(folder.with_extension("yaml"), config.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(folder.with_extension("yaml")).stdout(Stdio::null()).stderr(Stdio::null());
        let registry = Self { process: command.spawn().unwrap(), address };
        crate::site::eventually("the registry listens", || TcpStream::connect(&registry.address).is_ok());
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Clone, Copy)]
pub enum Fault {
    Stall,
    /// The answer begins, and the connection ends.
    Cut,
    Status(u16),
    /// A status with this message, for as many requests. A 429 says to ask again.
    Message(u16, &'static str, usize),
}

#[derive(Default)]
struct Traffic {
    /// The fault for requests whose first line holds the text.
    fault: Option<(String, Fault)>,
    /// The fault for the requests with these numbers.
    numbered: Option<(Range<usize>, Fault)>,
    requests: Vec<String>,
}

/// The real API server behind `kubectl proxy`, with each request seen on the way.
pub struct Relay {
    pub url: String,
    proxy: Child,
    traffic: Arc<Mutex<Traffic>>,
}

impl Relay {
    pub fn start() -> Self {
        let mut proxy = Command::new("kubectl")
            .args(["proxy", "--port=0"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut greeting = String::new();
        BufReader::new(proxy.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let upstream = greeting.split_whitespace().last().unwrap().to_owned();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { url: format!("http://{}", listener.local_addr().unwrap()), proxy, traffic: Arc::default() };
        let traffic = Arc::clone(&relay.traffic);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, traffic) = (upstream.clone(), Arc::clone(&traffic));
                thread::spawn(move || carry(client, &upstream, &traffic));
            }
        });
        relay
    }

    pub fn spoil(&self, requests_with: &str, fault: Fault) {
        self.traffic.lock().unwrap().fault = Some((requests_with.to_owned(), fault));
    }

    pub fn spoil_numbers(&self, numbers: Range<usize>, fault: Fault) {
        self.traffic.lock().unwrap().numbered = Some((numbers, fault));
    }

    /// The first line of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.traffic.lock().unwrap().requests.clone()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _ = self.proxy.kill();
        let _ = self.proxy.wait();
    }
}

fn carry(mut client: TcpStream, upstream: &str, traffic: &Mutex<Traffic>) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream)?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut answers, &mut back));
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer)? {
        let text = String::from_utf8_lossy(&buffer[..length]);
        let fault = text.lines().next().filter(|line| line.ends_with(" HTTP/1.1")).and_then(|line| {
            let mut traffic = traffic.lock().unwrap();
            traffic.requests.push(line.to_owned());
            if let Some((_, fault)) =
                traffic.numbered.as_ref().filter(|it| it.0.contains(&(traffic.requests.len() - 1)))
            {
                return Some(*fault);
            }
            match traffic.fault.as_mut().filter(|(text, _)| line.contains(text))? {
                (_, Fault::Message(code, message, left)) => {
                    *left = left.checked_sub(1)?;
                    Some(Fault::Message(*code, message, 1))
                }
                (_, fault) => Some(*fault),
            }
        });
        match fault {
            None => server.write_all(&buffer[..length])?,
            Some(Fault::Stall) => {}
            Some(Fault::Status(code)) => write!(client, "HTTP/1.1 {code} Spoiled\r\nContent-Length: 0\r\n\r\n")?,
            Some(Fault::Message(code, message, _)) => {
                let body = serde_json::json!({"kind": "Status", "code": code, "message": message}).to_string();
                let again = if code == 429 { "Retry-After: 0\r\n" } else { "" };
                write!(client, "HTTP/1.1 {code} Spoiled\r\n{again}Content-Length: {}\r\n\r\n{body}", body.len())?
            }
            Some(Fault::Cut) => {
                client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n{}")?;
                client.shutdown(Shutdown::Both)?;
            }
        }
    }
    server.shutdown(Shutdown::Both)
}
