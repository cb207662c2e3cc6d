//! The floor: a server that only finds the id and the message, and copies them. It has its other
//! results ready.

use std::{
    fs::File,
    io::{self, Write},
    net::{TcpListener, TcpStream},
    os::fd::AsFd,
};

use bench_work::END;
use memchr::memmem;
use rustix::event::{PollFd, PollFlags, poll};

use crate::{
    wire::{Buffer, after},
    work::{LEGACY, MODERN, Template, Work},
};

/// The result of a workload that has no message, without its first brace.
fn ready(work: Work) -> Template {
    Template::new(&work.result().to_string()[1..])
}

/// The results that the floor has ready, each made when it is first asked for.
#[derive(Default)]
struct Floor {
    rows: Option<Template>,
    list: Option<Template>,
}

impl Floor {
    /// Appends the reply, and says whether there is one.
    fn reply(&mut self, request: &[u8], out: &mut Vec<u8>) -> bool {
        let Some(id) = after(request, r#""id":"#) else { return false };
        let id = &id[..memchr::memchr2(b',', b'}', id).unwrap()];
        out.extend(br#"{"jsonrpc":"2.0","id":"#);
        out.extend(id);
        out.extend(br#","result":{"resultType":"complete","#);
        let has = |text| after(request, text).is_some();
        if let Some(message) = after(request, r#""message":""#) {
            out.extend(br#""content":[{"type":"text","text":""#);
            out.extend(&message[..memmem::find(message, END.as_bytes()).unwrap() + END.len()]);
            out.extend(br#""}]}"#);
        } else if has(r#""price""#) {
            let id = str::from_utf8(id).unwrap().parse().unwrap();
            out.extend(self.rows.get_or_insert_with(|| ready(Work::Rows)).with_id(id));
        } else if has(r#""tools/list""#) {
            out.extend(self.list.get_or_insert_with(|| ready(Work::List)).with_id(0));
        } else if has(r#""initialize""#) {
            write!(out, r#""protocolVersion":"{LEGACY}","capabilities":{{"tools":{{}}}},"serverInfo":{{"name":"floor","version":"1"}}}}"#).unwrap();
        } else {
            write!(out, r#""supportedVersions":["{MODERN}"],"capabilities":{{"tools":{{}}}},"ttlMs":0,"cacheScope":"public"}}"#).unwrap();
        }
        out.push(b'}');
        true
    }
}

pub fn stdio() {
    // Without the standard library's own buffers.
    let [mut input, mut output] = [io::stdin().as_fd(), io::stdout().as_fd()]
        .map(|fd| File::from(fd.try_clone_to_owned().unwrap()));
    let (mut floor, mut buffer, mut out) = (Floor::default(), Buffer::default(), Vec::new());
    while buffer.fill(&mut input).is_ok() && {
        out.clear();
        while let Some(line) = buffer.line() {
            if floor.reply(line, &mut out) {
                out.push(b'\n');
            }
        }
        output.write_all(&out).is_ok()
    } {}
}

pub fn http() -> ! {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("http://{}/mcp", listener.local_addr().unwrap());
    let (mut connections, mut body): (Vec<(TcpStream, Buffer)>, _) = Default::default();
    let mut floor = Floor::default();
    loop {
        let sockets =
            connections.iter().map(|(socket, _)| socket.as_fd()).chain([listener.as_fd()]);
        let mut fds: Vec<_> =
            sockets.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        poll(&mut fds, None).unwrap();
        let mut ready =
            fds.iter().map(|fd| !fd.revents().is_empty()).collect::<Vec<_>>().into_iter();
        connections.retain_mut(|(socket, buffer)| {
            let open = ready.next() == Some(false) || buffer.fill(socket).is_ok();
            let Some((_, request)) = buffer.http() else { return open };
            Vec::clear(&mut body);
            floor.reply(request, &mut body);
            let head = format!(
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            body.splice(..0, head.bytes());
            socket.write_all(&body).is_ok()
        });
        if ready.next() == Some(true) {
            let (socket, _) = listener.accept().unwrap();
            socket.set_nodelay(true).unwrap();
            connections.push((socket, Buffer::default()));
        }
    }
}
