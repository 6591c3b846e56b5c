use super::{Place, observer};
use samrun_observe::{Address, CannotObserve, Observer, Unseen};
use samrun_sys::process::Spawn;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;

/// Does what bash cannot, as `$ROLE` says.
#[test]
#[ignore = "other tests start it"]
fn helper() {
    match std::env::var("ROLE").unwrap_or_default().as_str() {
        "own servers" => {
            let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
            TcpStream::connect(tcp.local_addr().unwrap()).unwrap();
            let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
            udp.send_to(b"x", udp.local_addr().unwrap()).unwrap();
            let _unix = UnixListener::bind("own").unwrap();
            UnixStream::connect("own").unwrap();
        }
        "client" => {
            UnixStream::connect("socket").unwrap();
            UnixStream::connect("absent").unwrap_err();
            let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
            udp.send_to(b"x", std::env::var("UDP").unwrap()).unwrap();
        }
        "nested" => {
            let refusal = Observer::start(Box::new(|_, _| true)).err();
            assert_eq!(refusal, Some(CannotObserve::Nested));
        }
        "observer" => {
            let observer = observer();
            let mut bash = Command::new("bash");
            bash.arg("-c").arg(std::env::var("SCRIPT").unwrap());
            let mut bash = Spawn::from(bash);
            observer.watch(&mut bash).unwrap();
            bash.interactive().unwrap();

            let seen = observer.finish();
            let seen = format!("{:?} {:?}", seen.descriptors, seen.left_behind.is_some());
            std::fs::write("seen", seen).unwrap();
        }
        _ => {}
    }
}

#[test]
fn only_servers_that_it_did_not_start_are_reported() {
    let place = Place::new(":");
    let observation = place.observe("ROLE='own servers' $HELPER");
    assert_eq!(observation.servers, [].into());
    assert_eq!(observation.listeners.len(), 3);

    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let _unix = UnixListener::bind(place.path.join("socket")).unwrap();
    let (tcp, udp) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
    let port = tcp.port();
    let script = format!(": < /dev/tcp/127.0.0.1/{port}; ROLE=client UDP={udp} $HELPER");
    let unix = Address::Unix(place.path.join("socket"));
    let expected = [Address::Tcp(tcp), Address::Udp(udp), unix];
    assert_eq!(place.observe(&script).servers, expected.into());
}

#[test]
fn a_server_that_was_down_counts_too() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    let closed = closed.unwrap();
    let script = format!("! : < /dev/tcp/127.0.0.1/{}", closed.port());
    let observation = Place::new(":").observe(&script);
    assert_eq!(observation.servers, [Address::Tcp(closed)].into());
}

#[test]
fn the_use_of_an_inherited_descriptor_is_seen() {
    for (script, expected) in [
        ("read x", "{0} false"),
        ("cat /dev/stdin", "{0} false"),
        ("exec 4<&0; read -u 4 x", "{0} false"),
        ("echo x | cat; read x < file; cat < file", "{} false"),
        ("read -u 5 x", "{5} false"),
        ("echo x >&6", "{6} false"),
    ] {
        let place = Place::new("echo x > file; echo x > five");
        place.run(&format!(
            "echo x | ROLE=observer SCRIPT='{script}' $HELPER 5< five 6> six"
        ));
        let seen = std::fs::read_to_string(place.path.join("seen")).unwrap();
        assert_eq!(seen, expected, "{script}");
    }
}

#[test]
fn a_process_goes_on_working_once_its_observer_has_gone() {
    let work = "for _ in {1..600}; do test -e go && break; sleep 0.05; done; cat go > copy";
    let left_behind = format!("({work}) &> /dev/null &");
    let orphaned = format!("exec &> /dev/null; kill -9 $PPID; {work}");

    for (script, seen) in [(left_behind, Some("{} true")), (orphaned, None)] {
        let place = Place::new(":");
        // It returns only once nothing holds the helper's output.
        place.run(&format!("ROLE=observer SCRIPT='{script}' $HELPER || :"));
        let reported = std::fs::read_to_string(place.path.join("seen")).ok();
        assert_eq!(reported.as_deref(), seen);

        place.run("echo x > go");
        place.run("for _ in {1..600}; do test -s copy && exit; sleep 0.05; done; false");
    }
}

#[test]
fn a_second_observer_is_refused() {
    let observation = Place::new(":").observe("ROLE=nested $HELPER");
    assert!(observation.tried_to_observe);
}

#[test]
fn a_signal_to_a_process_of_someone_elses_is_reported() {
    let mut outsider = Command::new("sleep").arg("30").spawn().unwrap();
    let script = format!("sleep 30 & kill -9 $! {}; wait", outsider.id());
    let observation = Place::new(":").observe(&script);
    outsider.wait().unwrap();
    let unseen = Unseen::Signal("sleep".to_owned());
    assert_eq!(observation.unseen, [unseen].into());
}

#[test]
fn a_job_that_ends_does_not_interrupt_a_shells_test() {
    let jobs = "for i in $(seq 150); do : & for j in 1 2 3 4 5 6 7 8; do test -e a; done; done";
    Place::new(": > a").observe(&format!("sh -ec '{jobs}; wait'"));
}
