//! A way to the API server on which everything that a client sends arrives late, as in a real cluster.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result};

pub const DELAY: Duration = Duration::from_millis(30);

/// Returns a kubeconfig in `folder` that leads through the delay.
pub fn start(folder: &Path) -> Result<PathBuf> {
    let config = fs::read_to_string(env::var("KUBECONFIG")?)?;
    let server =
        config.split("server: https://").nth(1).and_then(|rest| rest.lines().next()).context("no server")?.to_owned();
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let file = folder.join("kubeconfig");
    fs::write(&file, config.replace(&server, &listener.local_addr()?.to_string()))?;
    thread::spawn(move || {
        for (client, server) in listener.incoming().flatten().zip(std::iter::repeat(server)) {
            thread::spawn(move || carry(client, TcpStream::connect(server)?));
        }
    });
    Ok(file)
}

fn carry(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut answers, &mut back));
    let (sender, under_way) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        for (due, bytes) in under_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            server.write_all(&bytes)?;
        }
        server.shutdown(Shutdown::Both)
    });
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer)? {
        sender.send((Instant::now() + DELAY, buffer[..length].to_vec())).map_err(io::Error::other)?;
    }
    Ok(())
}
