//! A whole node in qemu. Its only ways out are the API server and the `lookup` service.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::{assemble, prepared, repository};
use crate::support::*;

pub(super) struct Guest {
    qemu: Option<Process>,
    api_port: u16,
    lookup_port: u16,
    dir: TempDir,
}

impl Guest {
    /// With the deb installed, and then `files` written.
    pub(super) fn build(cluster: &Cluster, files: &[(&str, String)]) -> Self {
        let dir = scratch();
        for (path, content) in files {
            let path = dir
                .path()
                .join("overlay")
                .join(path.trim_start_matches('/'));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        fs::write(
            dir.path().join("kubeconfig"),
            Cluster::kubeconfig_text("https://10.43.0.1", TOKEN),
        )
        .unwrap();
        let mut build = Command::new(repository("integration/service/build-guest"));
        build
            .current_dir(dir.path())
            .arg(prepared("guest"))
            .arg("kubeconfig")
            .arg(assemble("deb", 1, dir.path()));
        run(build.arg(tool("kubelet")).arg(tool("coredns"))).ok();
        Self {
            qemu: None,
            api_port: cluster.port(),
            lookup_port: free_port(),
            dir,
        }
    }

    pub(super) fn power_on(&mut self) {
        let Self {
            api_port,
            lookup_port,
            ..
        } = self;
        let usr = prepared("qemu-system/usr");
        let mut qemu = Command::new(usr.join("bin/qemu-system-x86_64"));
        let libraries =
            ["lib/x86_64-linux-gnu", "../lib/x86_64-linux-gnu"].map(|dir| usr.join(dir));
        qemu.current_dir(self.dir.path())
            .env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap());
        qemu.env("QEMU_MODULE_DIR", usr.join("lib/x86_64-linux-gnu/qemu"));
        qemu.arg("-L")
            .arg(usr.join("share/qemu"))
            .arg("-L")
            .arg(usr.join("share/seabios"));
        qemu.args(words(&format!(
            "-accel tcg -cpu max -m 2048 -nodefaults -display none -serial stdio -kernel kernel -initrd initrd \
             -append 'root=/dev/vda rw quiet console=ttyS0 net.ifnames=0 systemd.journald.forward_to_console=1' \
             -drive file=disk,format=raw,if=virtio -device virtio-net-pci,netdev=only,romfile= \
             -netdev 'user,id=only,restrict=on,ipv6=off,net=10.43.0.0/24,\
             guestfwd=tcp:10.43.0.1:443-cmd:socat - TCP:127.0.0.1:{api_port},\
             hostfwd=tcp:127.0.0.1:{lookup_port}-10.43.0.15:5300'"
        )));
        self.qemu = Some(Process::start(&mut qemu));
    }

    pub(super) fn cut_the_power(&mut self) {
        self.qemu = None;
    }

    /// The journal since the power came on.
    pub(super) fn console(&mut self) -> String {
        let qemu = self.qemu.as_mut().expect("the power is off");
        assert!(qemu.is_running(), "qemu has ended");
        qemu.log()
    }

    /// What the DNS server at `server` answers for `name`, asked from inside the guest.
    pub(super) fn lookup(&self, server: &str, name: &str) -> Option<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.lookup_port)).ok()?;
        stream
            .set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        writeln!(stream, "{server} {name}").ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok()?;
        Some(answer.trim().to_owned())
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Some(qemu) = &self.qemu
        {
            eprintln!("the guest's console:\n{}", qemu.log());
        }
    }
}
