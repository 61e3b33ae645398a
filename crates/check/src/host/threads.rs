//! What the program's other threads are doing, as far as the system says.

pub type Thread = i32;

pub fn this() -> Thread {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Only another thread of the process can wake it.
    Stuck,
    /// It waits for the world outside, or the system does not say.
    Listening,
    /// It runs, or sleeps for a time.
    Busy,
}

/// That of the most active thread of the program's. `known` may answer for a thread.
pub fn survey(known: impl Fn(Thread) -> Option<Activity>) -> Activity {
    let Ok(tasks) = std::fs::read_dir("/proc/self/task") else { return Activity::Listening };
    let all: Vec<Thread> =
        tasks.filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok()).collect();
    let read = |thread, name| std::fs::read_to_string(format!("/proc/self/task/{thread}/{name}"));
    let activity = |&thread: &Thread| {
        known(thread).unwrap_or_else(|| match (read(thread, "comm"), read(thread, "syscall")) {
            (Ok(name), _) if name.starts_with("weft-") => Activity::Stuck,
            (_, Ok(call)) => of_system_call(&call, &all),
            // It has just ended, and may have woken another.
            (Err(_), _) => Activity::Busy,
            _ => Activity::Listening,
        })
    };
    all.iter().map(activity).max().unwrap_or(Activity::Stuck)
}

/// `text` is `running`, or the number of a system call and then its arguments.
fn of_system_call(text: &str, threads: &[Thread]) -> Activity {
    let mut words = text.split_whitespace();
    let Some(Ok(number)) = words.next().map(str::parse) else { return Activity::Busy };
    let arguments: Vec<_> =
        words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
    match (number, &arguments[..]) {
        (libc::SYS_futex, &[_, operation, value, 0, ..]) => {
            // A join is the one wait on a shared word that no other process ends.
            let is_join = threads.contains(&(value as Thread));
            let is_private = operation as i32 & libc::FUTEX_PRIVATE_FLAG != 0;
            if is_private || is_join { Activity::Stuck } else { Activity::Listening }
        }
        (libc::SYS_pselect6, [0, ..]) => Activity::Busy,
        (libc::SYS_futex | libc::SYS_nanosleep | libc::SYS_clock_nanosleep, _) => Activity::Busy,
        (libc::SYS_read | libc::SYS_ppoll | libc::SYS_pselect6 | libc::SYS_epoll_pwait, _) => {
            Activity::Listening
        }
        _ if weftcl_arch::TARGET.old_polls.contains(&number) => Activity::Listening,
        (libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_accept4 | libc::SYS_wait4, _) => {
            Activity::Listening
        }
        _ => Activity::Busy,
    }
}
