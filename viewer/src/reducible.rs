//! What a report needs so that processes can merge it, in any tree.

/// What some processes have measured. The default is that of none.
pub trait Reducible: Default {
    /// Itself, for another process.
    fn encode(self) -> Vec<u8>;

    /// Adds what [`encode`](Self::encode) made of other processes.
    fn absorb(&mut self, bytes: &[u8]) -> Result<(), String>;

    /// No further process is from one of the hosts so far.
    fn close_hosts(&mut self);
}
