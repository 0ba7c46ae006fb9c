//! A cluster that one test has to itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::TOKEN;
use super::audit::Audit;
use super::control_plane::{CONTROLLERS_TOKEN, ControlPlane, Options, copy_tree};
use super::controller_manager::ControllerManager;
use super::etcd::Keys;
use super::kubelet::Kubelet;
use super::objects::Resource;
use super::pki::pki;
use super::pod_status::Behaviour;
use super::process::{Output, run, run_with_input, scratch, tool, words};
use super::wait::eventually;

/// Control planes between two tests. There are never more than were in use at once.
static IDLE: Mutex<Vec<(Arc<ControlPlane>, Pristine)>> = Mutex::new(Vec::new());

/// What a control plane held when it was new.
struct Pristine {
    keys: Keys,
    groups: Value,
}

struct Controllers {
    kubelet: Kubelet,
    _manager: ControllerManager,
}

struct Lease {
    plane: Arc<ControlPlane>,
    /// Each lease starts its own, so that they remember nothing of another test.
    controllers: OnceLock<Controllers>,
    /// This is set if the control plane goes back to the pool.
    pristine: Option<Pristine>,
    /// Whether etcd's data was replaced, which makes the control plane unfit for the pool.
    rewound: AtomicBool,
    resources: Mutex<Vec<Resource>>,
    dir: TempDir,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.controllers.take();
        if let Some(pristine) = self.pristine.take()
            && self.plane.is_running()
            && !*self.rewound.get_mut()
        {
            IDLE.lock().unwrap().push((self.plane.clone(), pristine));
        }
    }
}

/// Clones are the same cluster. The methods on objects are in `objects.rs`.
#[derive(Clone)]
pub(crate) struct Cluster(Arc<Lease>);

impl Cluster {
    /// An empty cluster from the pool, which is cheap. No controller runs in it.
    pub(crate) fn lease() -> Self {
        let idle = IDLE.lock().unwrap().pop();
        if let Some((plane, pristine)) = idle
            && !plane.has_cached_admission_rules()
        {
            plane.reset_to(&pristine.keys, &pristine.groups);
            return Self::of(plane, Some(pristine));
        }
        let plane = ControlPlane::new(Options::default());
        let pristine = Pristine {
            keys: plane.keys(),
            groups: plane.groups(),
        };
        Self::of(Arc::new(plane), Some(pristine))
    }

    /// An empty cluster from the pool, in which pods seem to run as their images say: see [`Behaviour`].
    pub(crate) fn with_controllers() -> Self {
        let cluster = Self::lease();
        cluster.start_controllers();
        cluster
    }

    /// Starts kube-controller-manager and the stand-in for kubelet. They run until the cluster is dropped.
    pub(crate) fn start_controllers(&self) {
        let url = self.url();
        let kubeconfig = self.0.dir.path().join("controllers.kubeconfig");
        fs::write(&kubeconfig, Self::kubeconfig_text(&url, CONTROLLERS_TOKEN)).unwrap();
        self.0.controllers.get_or_init(|| Controllers {
            _manager: ControllerManager::start(&url, &kubeconfig),
            kubelet: Kubelet::start(&url),
        });
        eventually("kube-controller-manager is at work", || {
            self.exists("cm/kube-root-ca.crt")
        });
    }

    /// Keeps the pods that have exactly this image from starting, until [`Self::release_pods`].
    pub(crate) fn hold_pods(&self, image: &str) {
        self.set_behaviour(image, Behaviour::Held);
    }

    /// Lets the image's name decide again what its pods do.
    pub(crate) fn release_pods(&self, image: &str) {
        self.kubelet().set_behaviour(image, None);
    }

    /// Changes what the containers with exactly this image do, including those that are running.
    pub(crate) fn set_behaviour(&self, image: &str, behaviour: Behaviour) {
        self.kubelet().set_behaviour(image, Some(behaviour));
    }

    fn kubelet(&self) -> &Kubelet {
        let controllers = self.0.controllers.get();
        &controllers.expect("no controllers run").kubelet
    }

    /// A control plane of its own, which takes seconds to start.
    pub(crate) fn fresh(options: Options) -> Self {
        Self::of(Arc::new(ControlPlane::new(options)), None)
    }

    fn of(plane: Arc<ControlPlane>, pristine: Option<Pristine>) -> Self {
        let lease = Lease {
            plane,
            controllers: OnceLock::new(),
            pristine,
            rewound: false.into(),
            resources: Mutex::default(),
            dir: scratch(),
        };
        let cluster = Self(Arc::new(lease));
        fs::write(
            cluster.kubeconfig(),
            Self::kubeconfig_text(&cluster.url(), TOKEN),
        )
        .unwrap();
        cluster
    }

    pub(super) fn plane(&self) -> &ControlPlane {
        &self.0.plane
    }

    pub(super) fn resources(&self) -> &Mutex<Vec<Resource>> {
        &self.0.resources
    }

    pub(crate) fn port(&self) -> u16 {
        self.plane().port
    }

    pub(crate) fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port())
    }

    /// The administrator's kubeconfig. Its context is named `test`.
    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.0.dir.path().join("kubeconfig")
    }

    /// A kubeconfig for another address, such as a proxy's, or another token.
    /// The token `limited-token` belongs to the user `limited`, who may do only what a test grants.
    pub(crate) fn kubeconfig_text(url: &str, token: &str) -> String {
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority-data": pki().ca_base64()}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        serde_yaml::to_string(&kubeconfig).unwrap()
    }

    /// Starts counting manifestd's requests.
    pub(crate) fn audit(&self) -> Audit {
        Audit::from_now(self.plane().path("audit.log"))
    }

    /// Kills etcd and the API server. Their data and ports stay.
    pub(crate) fn stop_server(&self) {
        self.plane().stop();
    }

    pub(crate) fn start_server(&self) {
        self.plane().start();
    }

    /// Stores an object under an etcd key just as it is, uid and all.
    pub(crate) fn put_in_etcd(&self, key: &str, object: &Value) {
        self.plane().put(key, object);
    }

    /// A copy of etcd's data. The server restarts for it.
    pub(crate) fn snapshot(&self) -> TempDir {
        let snapshot = scratch();
        self.stop_server();
        copy_tree(&self.plane().path("etcd"), &snapshot.path().join("etcd"));
        self.start_server();
        snapshot
    }

    /// Restarts from a snapshot, so that resource versions go back too.
    pub(crate) fn restore(&self, snapshot: &TempDir) {
        self.restart_with(Some(&snapshot.path().join("etcd")));
    }

    /// Restarts as another, empty cluster at the same address.
    pub(crate) fn replace_with_new_cluster(&self) {
        self.restart_with(None);
    }

    fn restart_with(&self, data: Option<&Path>) {
        self.0.rewound.store(true, Ordering::Relaxed);
        self.stop_server();
        fs::remove_dir_all(self.plane().path("etcd")).unwrap();
        if let Some(data) = data {
            copy_tree(data, &self.plane().path("etcd"));
        }
        self.start_server();
    }

    /// kubectl, aimed at this cluster and at nothing of the user's.
    pub(crate) fn kubectl_command(&self) -> Command {
        let mut command = Command::new(tool("kubectl"));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .env("HOME", self.0.dir.path())
            .env("KUBECONFIG", self.kubeconfig())
            .env("GOGC", "off");
        command
    }

    /// Runs kubectl, which must succeed, and gives what it printed. Single quotes group words.
    #[track_caller]
    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        self.try_kubectl(arguments).ok().stdout
    }

    pub(crate) fn try_kubectl(&self, arguments: &str) -> Output {
        run(self.kubectl_command().args(words(arguments)))
    }

    /// Runs kubectl with this input, as in `kubectl_with("apply -f -", yaml)`.
    #[track_caller]
    pub(crate) fn kubectl_with(&self, arguments: &str, input: impl AsRef<[u8]>) -> String {
        run_with_input(self.kubectl_command().args(words(arguments)), input)
            .ok()
            .stdout
    }

    /// `kubectl edit ARGUMENTS`, with a sed script for the person at the editor.
    #[track_caller]
    pub(crate) fn kubectl_edit(&self, arguments: &str, sed_script: &str) {
        let dir = scratch();
        fs::write(dir.path().join("script"), sed_script).unwrap();
        let mut command = self.kubectl_command();
        command
            .current_dir(dir.path())
            .env("KUBE_EDITOR", "sed -i -f script")
            .arg("edit")
            .args(words(arguments));
        run(&mut command).ok().says(" edited");
    }
}
