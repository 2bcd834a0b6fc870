//! The kernel programs of gmp-agent and the types of their maps.
#![no_std]
