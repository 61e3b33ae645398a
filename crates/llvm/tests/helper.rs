//! The client against real helper processes, which are copies of this program.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use weftcl_llvm::{Choice, Emit, Error, Helper, Job, Limits, SERVE_ARGUMENT, serve};
use weftcl_loader::Object;

/// Set to this program's process id, so that its helpers can be told from any others.
const MARK: &str = "HELPER_TEST_OWNER";

const SCALE: &str = "
    define void @scale(ptr %p) nounwind {
      %x = load <8 x float>, ptr %p, align 4
      %y = fmul <8 x float> %x, <float 1.0, float 2.0, float 3.0, float 4.0, float 5.0, float 6.0, float 7.0, float 8.0>
      %z = fadd <8 x float> %y, <float -0.0, float -0.0, float -0.0, float -0.0, float -0.0, float -0.0, float -0.0, float -0.0>
      store <8 x float> %z, ptr %p, align 4
      ret void
    }";
const JOB: Job = Job { ir: SCALE, passes: "default<O1>", emit: Emit::Object };

macro_rules! tests {
    ($($test:ident),* $(,)?) => { [$((stringify!($test), $test as fn())),*] };
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args == [SERVE_ARGUMENT] {
        return serve();
    }
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var(MARK, std::process::id().to_string()) };
    let tests = tests![
        objects_load_and_run,
        known_flaws_are_avoided,
        bad_jobs_fail_alone,
        a_job_beyond_the_memory_limit_fails_alone,
        what_is_missing_is_named,
        a_killed_or_idle_helper_is_replaced,
        slow_jobs_time_out,
        the_host_has_no_child_and_lends_no_descriptor,
        a_forked_host_gets_a_helper_of_its_own,
    ];
    for (name, test) in tests {
        if is_wanted(name, &args) {
            test();
            wait_until(|| helpers().is_empty());
            println!("test {name} ... ok");
        }
    }
    ExitCode::SUCCESS
}

/// Reads the arguments as the standard harness does, as far as they choose tests.
fn is_wanted(name: &str, args: &[String]) -> bool {
    let (mut args, mut filters) = (args.iter().map(String::as_str), Vec::new());
    while let Some(arg) = args.next() {
        let takes_value = ["--skip", "--test-threads", "--color", "--format"].contains(&arg);
        let value = if takes_value { args.next() } else { None };
        if arg == "--ignored" || (arg == "--skip" && value.is_some_and(|it| name.contains(it))) {
            return false;
        }
        if !arg.starts_with('-') {
            filters.push(arg);
        }
    }
    filters.is_empty() || filters.into_iter().any(|filter| name.contains(filter))
}

fn helper_with(limits: Limits) -> Helper {
    let llvm = Choice::parse(&std::env::var_os("WEFT_LLVM").unwrap_or_default());
    Helper::with_limits(std::env::current_exe().unwrap(), llvm, limits)
}

fn helper() -> Helper {
    helper_with(Limits::default())
}

/// The running helpers that this program has started.
fn helpers() -> Vec<i32> {
    let mark = format!("{MARK}={}", std::process::id());
    let entries = Path::new("/proc").read_dir().unwrap().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|id| {
        let environment = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|each| each == mark.as_bytes())
    })
    .collect()
}

fn wait_until(condition: impl Fn() -> bool) {
    let met = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    });
    assert!(met);
}

fn signal_helper(signal: i32) {
    let [id] = helpers()[..] else { panic!("there is not exactly one helper") };
    // SAFETY: always allowed.
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

fn objects_load_and_run() {
    let helper = helper();
    let object = Object::load(&helper.compile(&JOB).unwrap()).unwrap();
    let mut values = [2f32; 8];
    // SAFETY: this is the function's type, and the object is still loaded.
    unsafe {
        let scale: extern "C" fn(*mut f32) = std::mem::transmute(object.symbol("scale").unwrap());
        scale(values.as_mut_ptr());
    }
    assert_eq!(values, [2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0, 16.0]);

    let text = |emit| String::from_utf8(helper.compile(&Job { emit, ..JOB }).unwrap()).unwrap();
    assert!(text(Emit::Assembly).contains("scale:"));
    assert!(text(Emit::Ir).contains("fmul") && !text(Emit::Ir).contains("fadd"));
    assert!(helper.info().unwrap().library.exists() && helper.peak_memory() > 1 << 20);
    assert_eq!(helpers().len(), 1);
}

/// Left alone, LLVM 17 gets `pick` wrong on x86-64, and LLVM 22 the others with AVX-512.
fn known_flaws_are_avoided() {
    let merge = "
        %after = getelementptr i32, ptr %p, i64 4
        %v = load <4 x i32>, ptr %p, align 1
        %x = load volatile <4 x i32>, ptr %after, align 1
        %kept = and <4 x i32> %v, <i32 5, i32 5, i32 5, i32 5>
        %taken = and <4 x i32> %x, <i32 -6, i32 -6, i32 -6, i32 -6>
        %merged = or <4 x i32> %kept, %taken
        %is_less = icmp slt <4 x i32> %v, %x
        %chosen = select <4 x i1> %is_less, <4 x i32> %merged, <4 x i32> %v
        store <4 x i32> %chosen, ptr %p, align 1";
    let pick = "
        %next = getelementptr float, ptr %p, i64 1
        %low = load <4 x float>, ptr %p, align 1
        %high = load <4 x float>, ptr %next, align 1
        %both = shufflevector <4 x float> %low, <4 x float> %high,
            <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
        %ends = shufflevector <8 x float> %both, <8 x float> poison, <2 x i32> <i32 0, i32 7>
        %sum = fadd <2 x float> %ends, %ends
        store <2 x float> %sum, ptr %p, align 1";
    let narrow = "
        %wide = load volatile <4 x i64>, ptr %p, align 1
        %low = trunc <4 x i64> %wide to <4 x i32>
        call void @llvm.masked.store.v4i32.p0(<4 x i32> %low, ptr %p, i32 1,
            <4 x i1> <i1 false, i1 true, i1 false, i1 false>)";
    let store = "declare void @llvm.masked.store.v4i32.p0(<4 x i32>, ptr, i32, <4 x i1>)";
    let helper = helper();
    let cases = [(merge, [25, 6, 20, 40]), (pick, [2, 56, 4, 40]), (narrow, [1, 4, 4, 40])];
    for (body, want) in cases {
        let ir = format!("{store} define void @f(ptr %p) nounwind {{ {body}\n ret void }}");
        let object = Object::load(&helper.compile(&Job { ir: &ir, passes: "", ..JOB }).unwrap());
        let (object, mut words) = (object.unwrap(), [1, 6, 4, 40, 28, 2, 17, 3]);
        // SAFETY: this is the function's type, and the object is still loaded.
        unsafe {
            let f: extern "C" fn(*mut i32) = std::mem::transmute(object.symbol("f").unwrap());
            f(words.as_mut_ptr());
        }
        assert_eq!(words[..4], want, "{body}");
    }
}

fn bad_jobs_fail_alone() {
    let helper = helper();
    let circular = "define i8 @f() {\n%a = add i8 %b, 1\n%b = add i8 %a, 1\nret i8 %a\n}";
    let fatal = "define void @f() {\ncall void asm \"no such instruction\", \"\"()\nret void\n}";
    for (job, cause) in [
        (Job { ir: "\nnonsense", ..JOB }, "kernel:2:1"),
        (Job { ir: circular, ..JOB }, "does not dominate"),
        (Job { passes: "no-such-pass", ..JOB }, "no-such-pass"),
        (Job { ir: fatal, passes: "", ..JOB }, "LLVM failed"),
    ] {
        let result = helper.compile(&job);
        assert!(matches!(&result, Err(Error::Failed(text)) if text.contains(cause)), "{result:?}");
        assert!(helper.compile(&JOB).is_ok());
    }
}

fn a_job_beyond_the_memory_limit_fails_alone() {
    let helper = helper_with(Limits { memory_bytes: 100 << 20, ..Limits::default() });
    let huge = Job { ir: "@huge = constant [400000000 x i8] zeroinitializer", ..JOB };
    assert!(matches!(helper.compile(&huge), Err(Error::Failed(_))));
    assert!(helper.compile(&JOB).is_ok());
}

fn what_is_missing_is_named() {
    let this = std::env::current_exe().unwrap();
    let empty = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("no-llvm-here");
    std::fs::create_dir_all(&empty).unwrap();
    for (program, llvm, cause) in [
        (empty.join("weft"), Choice::Search, "cannot start"),
        ("/bin/true".into(), Choice::Search, "cannot start /bin/true"),
        (this.clone(), Choice::None, "turned off"),
        (this.clone(), Choice::Path(empty.clone()), "no-llvm-here (WEFT_LLVM)"),
        (this.clone(), Choice::Path(empty.join("libLLVM.so")), "libLLVM.so: "),
    ] {
        let helper = Helper::new(program, llvm);
        let error = helper.compile(&JOB).unwrap_err();
        assert!(matches!(&error, Error::Unavailable(text) if text.contains(cause)), "{error:?}");
        assert_eq!(helper.info(), Err(error));
    }
}

fn a_killed_or_idle_helper_is_replaced() {
    // SAFETY: always allowed. A write to the dead helper would now end this program.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let killed = helper();
    let object = killed.compile(&JOB).unwrap();
    signal_helper(libc::SIGKILL);
    wait_until(|| helpers().is_empty());
    assert_eq!(killed.compile(&JOB).as_ref(), Ok(&object));
    drop(killed);

    let idle = helper_with(Limits { idle: Duration::from_millis(1), ..Limits::default() });
    for _ in 0..2 {
        assert_eq!(idle.compile(&JOB).as_ref(), Ok(&object));
        wait_until(|| helpers().is_empty());
    }
}

fn slow_jobs_time_out() {
    let helper = helper_with(Limits { job: Duration::from_millis(50), ..Limits::default() });
    helper.info().unwrap();
    signal_helper(libc::SIGSTOP);
    let error = helper.compile(&JOB).unwrap_err();
    signal_helper(libc::SIGCONT);
    assert!(error.to_string().contains("more than 50ms"), "{error}");
    wait_until(|| helpers().is_empty());
}

fn the_host_has_no_child_and_lends_no_descriptor() {
    // SAFETY: the new descriptor is closed below. It is inherited across `exec`.
    let inherited = unsafe { libc::dup(libc::STDERR_FILENO) };
    let helper = helper();
    helper.compile(&JOB).unwrap();
    assert_eq!(Path::new(&format!("/proc/{}/fd", helpers()[0])).read_dir().unwrap().count(), 3);
    // SAFETY: as above, and `waitpid` accepts a null status.
    unsafe {
        libc::close(inherited);
        assert_eq!(libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG | libc::WUNTRACED), -1);
    }
}

fn a_forked_host_gets_a_helper_of_its_own() {
    let helper = helper();
    let object = helper.compile(&JOB).unwrap();
    let mut status = -1;
    // SAFETY: this program has one thread, and the child leaves by `_exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let same = helper.compile(&JOB) == Ok(object);
            drop(helper);
            libc::_exit(i32::from(!same));
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!((status, helper.compile(&JOB)), (0, Ok(object)));
}
