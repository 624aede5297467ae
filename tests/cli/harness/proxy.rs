//! A network link that can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// Passes connections on to another port of this machine.
pub struct Proxy {
    pub address: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    is_cut: AtomicBool,
    sockets: Mutex<Vec<TcpStream>>,
    seen: Mutex<Vec<u8>>,
}

impl Proxy {
    pub fn to(target: &str) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Proxy { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let (state, target) = (proxy.state.clone(), target.to_owned());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    to.set_nodelay(true).ok();
                    state.sockets.lock().unwrap().push(from.try_clone().unwrap());
                    let (from, to, state) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    thread::spawn(move || state.pass(from, to));
                }
            }
        });
        proxy
    }

    /// Holds every byte back, and tells neither end, until it is mended.
    pub fn set_cut(&self, is_cut: bool) {
        self.state.is_cut.store(is_cut, Ordering::SeqCst);
    }

    /// Closes every connection, wherever it is in a conversation.
    pub fn drop_connections(&self) {
        self.state
            .sockets
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    /// What an eavesdropper has seen.
    pub fn seen(&self) -> String {
        String::from_utf8_lossy(&self.state.seen.lock().unwrap()).into_owned()
    }
}

impl State {
    fn pass(&self, mut from: TcpStream, mut to: TcpStream) {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            while self.is_cut.load(Ordering::SeqCst) {
                super::sleep(0.01);
            }
            self.seen.lock().unwrap().extend(&buffer[..count]);
            if to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    }
}
