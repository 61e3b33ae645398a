//! Errors: the code that the specification gives, and a sentence that names the cause.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Boxed, so that a `Result` is as cheap to pass back as its value.
#[derive(Debug, thiserror::Error)]
#[error("{} ({})", .0.1, .0.0.name())]
pub struct Error(Box<(Code, String)>);

impl Error {
    #[cold]
    pub fn new(code: Code, sentence: std::fmt::Arguments<'_>) -> Self {
        Self(Box::new((code, sentence.to_string())))
    }

    pub fn code(&self) -> Code {
        self.0.0
    }

    /// For a call that has its own code for the same cause.
    pub fn recode(mut self, from: Code, to: Code) -> Self {
        if self.0.0 == from {
            self.0.0 = to;
        }
        self
    }
}

/// Makes an [`Error`] from a [`Code`] and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($sentence:tt)+) => {
        $crate::Error::new($crate::Code::$code, format_args!($($sentence)+))
    };
}

/// Returns an [`Error`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// Returns an [`Error`] unless a rule holds.
#[macro_export]
macro_rules! ensure {
    ($rule:expr, $($error:tt)+) => {
        if !$rule {
            $crate::bail!($($error)+);
        }
    };
}

/// The error codes of the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Code {
    DeviceNotFound = -1,
    MemObjectAllocationFailure = -4,
    OutOfResources = -5,
    OutOfHostMemory = -6,
    ProfilingInfoNotAvailable = -7,
    MemCopyOverlap = -8,
    ImageFormatMismatch = -9,
    ImageFormatNotSupported = -10,
    BuildProgramFailure = -11,
    MisalignedSubBufferOffset = -13,
    ExecStatusErrorForEventsInWaitList = -14,
    CompileProgramFailure = -15,
    LinkProgramFailure = -17,
    DevicePartitionFailed = -18,
    KernelArgInfoNotAvailable = -19,
    InvalidValue = -30,
    InvalidDeviceType = -31,
    InvalidPlatform = -32,
    InvalidDevice = -33,
    InvalidContext = -34,
    InvalidQueueProperties = -35,
    InvalidCommandQueue = -36,
    InvalidHostPtr = -37,
    InvalidMemObject = -38,
    InvalidImageFormatDescriptor = -39,
    InvalidImageSize = -40,
    InvalidSampler = -41,
    InvalidBinary = -42,
    InvalidBuildOptions = -43,
    InvalidProgram = -44,
    InvalidProgramExecutable = -45,
    InvalidKernelName = -46,
    InvalidKernelDefinition = -47,
    InvalidKernel = -48,
    InvalidArgIndex = -49,
    InvalidArgValue = -50,
    InvalidArgSize = -51,
    InvalidKernelArgs = -52,
    InvalidWorkDimension = -53,
    InvalidWorkGroupSize = -54,
    InvalidWorkItemSize = -55,
    InvalidGlobalOffset = -56,
    InvalidEventWaitList = -57,
    InvalidEvent = -58,
    InvalidOperation = -59,
    InvalidBufferSize = -61,
    InvalidGlobalWorkSize = -63,
    InvalidProperty = -64,
    InvalidImageDescriptor = -65,
    InvalidCompilerOptions = -66,
    InvalidLinkerOptions = -67,
    InvalidPipeSize = -69,
    InvalidDeviceQueue = -70,
    InvalidDevicePartitionCount = -68,
    InvalidSpecId = -71,
    InvalidCommandBufferKhr = -1138,
    InvalidSyncPointWaitListKhr = -1139,
    InvalidMutableCommandKhr = -1141,
}

impl Code {
    /// The name in the C headers.
    pub fn name(self) -> String {
        let mut name = String::from("CL");
        for letter in format!("{self:?}").chars() {
            if letter.is_ascii_uppercase() {
                name.push('_');
            }
            name.push(letter.to_ascii_uppercase());
        }
        name
    }
}
