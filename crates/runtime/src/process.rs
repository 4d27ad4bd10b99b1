//! The memory of the program's own process.

use std::io;

#[derive(Clone, Copy)]
pub struct Process(pub libc::pid_t);

impl Process {
    pub fn read(self, address: u64, into: &mut [u8]) -> io::Result<()> {
        self.transfer(libc::process_vm_readv, address, into.as_mut_ptr(), into.len())
    }

    pub fn write(self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.transfer(libc::process_vm_writev, address, bytes.as_ptr().cast_mut(), bytes.len())
    }

    /// Each part at its own address, with few calls of the system.
    pub fn write_parts(self, parts: &[(u64, &[u8])]) -> io::Result<()> {
        for batch in parts.chunks(libc::UIO_MAXIOV as usize) {
            let piece = |start: *const u8, iov_len| libc::iovec {
                iov_base: start.cast_mut().cast(),
                iov_len,
            };
            let (local, remote): (Vec<_>, Vec<_>) = batch
                .iter()
                .map(|&(at, it)| (piece(it.as_ptr(), it.len()), piece(at as *const u8, it.len())))
                .unzip();
            let count = batch.len() as libc::c_ulong;
            // SAFETY: the local pieces are the slices of `batch`, which are only read.
            let moved = unsafe {
                libc::process_vm_writev(self.0, local.as_ptr(), count, remote.as_ptr(), count, 0)
            };
            // One call moves at most 2 GiB.
            if usize::try_from(moved) != Ok(batch.iter().map(|it| it.1.len()).sum()) {
                batch.iter().try_for_each(|&(at, bytes)| self.write(at, bytes))?;
            }
        }
        Ok(())
    }

    pub fn bytes(self, address: u64, count: u64) -> io::Result<Vec<u8>> {
        // The last byte is tried first, so that a wild count allocates nothing.
        if let Some(last) = count.checked_sub(1) {
            self.read(address.wrapping_add(last), &mut [0])?;
        }
        Vec::<u8>::new().try_reserve_exact(count as usize)?;
        let mut bytes = vec![0; count as usize];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// A string of C, without its zero.
    pub fn text(self, address: u64) -> io::Result<Vec<u8>> {
        /// No read crosses a multiple of this, where the memory may end.
        const STEP: u64 = 4096;
        let mut text = Vec::new();
        loop {
            let at = address.wrapping_add(text.len() as u64);
            let part = self.bytes(at, STEP - at % STEP)?;
            let end = part.iter().position(|&byte| byte == 0);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
    }

    pub fn get<T: bytemuck::Pod>(self, address: u64) -> io::Result<T> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub fn set<T: bytemuck::Pod>(self, address: u64, value: T) -> io::Result<()> {
        self.write(address, bytemuck::bytes_of(&value))
    }

    fn transfer(self, call: Transfer, address: u64, own: *mut u8, count: usize) -> io::Result<()> {
        let mut done = 0;
        while done < count {
            let part = |start: *mut u8| libc::iovec {
                iov_base: start.wrapping_add(done).cast(),
                iov_len: count - done,
            };
            let (local, remote) = (part(own), part(address as *mut u8));
            // SAFETY: the callers pass a slice of `count` bytes, which is written only if it is mutable.
            // The kernel checks the other process's addresses.
            let moved = unsafe { call(self.0, &local, 1, &remote, 1, 0) };
            done += usize::try_from(moved).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }
}

type Transfer = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> libc::ssize_t;
