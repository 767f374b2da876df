//! This module handles signals, and keeps track of the child processes and temporary folders that must not outlive this
//! process.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::process::{Pid, Signal, geteuid, getppid, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// What happens to a child process when the plugin gets a signal.
#[derive(Clone, Copy, PartialEq)]
pub enum OnSignal {
    /// The child is killed along with the plugin. This is for a child that changes nothing, such as a render.
    Kill,
    /// The child gets the signal, and the plugin waits for it to end as it sees fit. This is for a real upgrade or
    /// rollback.
    Forward,
}

/// The running children and the temporary folders that a signal handler has to deal with.
struct CleanupState {
    children: Vec<(Pid, OnSignal)>,
    /// Each folder is locked through its open file for as long as this process lives.
    scratch: Vec<(PathBuf, File)>,
}

const SCRATCH_PREFIX: &str = "helm-nochange-scratch-";

static STATE: Mutex<CleanupState> = Mutex::new(CleanupState { children: Vec::new(), scratch: Vec::new() });
/// The number of the last signal, or 0 if none has come. It is set at once, before the handling thread wakes up.
static RECEIVED_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

fn state() -> MutexGuard<'static, CleanupState> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the threads that handle SIGINT, SIGTERM and SIGHUP, and the death of the Helm that started this plugin.
pub fn watch() -> io::Result<()> {
    const SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
    for signal in SIGNALS {
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED_SIGNAL), signal as usize)?;
    }
    let mut signals = signal_hook::iterator::Signals::new(SIGNALS)?;
    thread::spawn(move || signals.forever().for_each(|signal| handle_signal(&mut state(), signal)));

    // Helm forwards no signal to its plugin. It just dies, so its death is treated as a SIGTERM.
    if std::env::var_os("HELM_PLUGIN_NAME").is_some() {
        let parent = getppid();
        thread::spawn(move || {
            while getppid() == parent {
                thread::sleep(Duration::from_millis(100));
            }
            handle_signal(&mut state(), SIGTERM);
        });
    }
    Ok(())
}

/// Forwards the signal to a running upgrade, if there is one. Otherwise it kills the children, removes the temporary
/// folders, and ends this process.
fn handle_signal(state: &mut CleanupState, signal: i32) {
    if let Some((upgrade, _)) = state.children.iter().find(|(_, policy)| *policy == OnSignal::Forward) {
        let _ = kill_process(*upgrade, Signal::from_named_raw(signal).unwrap_or(Signal::TERM));
        return;
    }
    for (child, _) in &state.children {
        let _ = kill_process(*child, Signal::KILL);
    }
    remove_scratch(state);
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    // Process 1 of a container does not die of a signal, so exit with the code that a shell would report.
    signal_hook::low_level::exit(128 + signal);
}

/// Starts a child and registers it, unless a signal has come: a render that Ctrl-C ended must not lead to an upgrade.
/// Call `forget` when the child has ended.
pub fn spawn(command: &mut Command, policy: OnSignal) -> io::Result<Child> {
    let mut state = state();
    if let signal @ 1.. = RECEIVED_SIGNAL.load(Ordering::SeqCst) {
        handle_signal(&mut state, signal as i32);
    }
    let child = command.spawn()?;
    state.children.push((Pid::from_child(&child), policy));
    Ok(child)
}

/// Lets children start again after a signal, to tidy up after the child that got it. A further signal acts as usual.
pub fn acknowledge() {
    RECEIVED_SIGNAL.store(0, Ordering::SeqCst);
}

/// Takes a child off the list of those that get signals, since another process may get its id once it has ended.
pub fn forget(child: &Child) {
    state().children.retain(|(pid, _)| *pid != Pid::from_child(child));
}

/// Creates a temporary folder that only this user can read, and that is removed when the process ends.
pub fn scratch_folder() -> io::Result<PathBuf> {
    let mut state = state();
    loop {
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(SCRATCH_PREFIX).permissions(private).tempdir()?.keep();
        // Until it is locked, another run may take the folder for an abandoned one and remove it.
        let lock = match File::open(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            opened => opened?,
        };
        // A failure to lock is harmless: where the file system has no locks, no other run gets one either.
        let _ = lock.lock();
        if folder.exists() {
            state.scratch.push((folder.clone(), lock));
            return Ok(folder);
        }
    }
}

/// Removes the scratch folders that a killed run of this user has left, since they hold passwords.
pub fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let is_own = |folder: fs::Metadata| folder.is_dir() && folder.uid() == geteuid().as_raw();
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX)
            && entry.metadata().is_ok_and(is_own)
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Removes the temporary folders of this process. Call it before a normal exit.
pub fn clean_up() {
    remove_scratch(&mut state());
}

fn remove_scratch(state: &mut CleanupState) {
    for (folder, _lock) in state.scratch.drain(..) {
        // After a signal the main thread may still be adding files, so the removal gets several tries.
        let _ = (0..10).any(|_| fs::remove_dir_all(&folder).is_ok());
    }
}
