//! What `calicore` and `cali-query` share.
