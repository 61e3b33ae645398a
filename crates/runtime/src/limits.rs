//! Limits that are the same on every device.

/// The width and height of 1-D and 2-D images and of arrays of them.
pub const IMAGE_2D_SIDE: usize = 16384;
pub const IMAGE_3D_SIDE: usize = 2048;
pub const IMAGE_ARRAY_LAYERS: usize = 2048;
/// The pixels of a 1-D image over a buffer.
pub const IMAGE_BUFFER_PIXELS: usize = 1 << 27;

/// The room of every queue on a device, whatever size the application asks for.
pub const DEVICE_QUEUE_BYTES: usize = 256 << 20;
/// The commands and events that one launch may have on the device at a time.
pub const DEVICE_EVENTS: usize = 1 << 20;
pub const PIPE_PACKET_BYTES: u32 = 1 << 20;
