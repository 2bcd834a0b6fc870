//! Leads from a process's id to its target, with no helper call: every context switch on the host
//! asks twice.
//!
//! It is a hash table whose buckets are one cache line each. Only the agent writes it, a word at a time.

use crate::counter::Counter;

/// With so many buckets for each process that there is room for, one in 300 million overflows.
pub const BUCKETS_PER_PROCESS: u32 = 2;

/// Each word is 0, or has a process's id in its top half and its target's index in the other.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Bucket([Counter; 8]);

/// Which of `buckets` holds `tgid`. Threads take ids too, so processes' ids come in strides.
#[inline(always)]
pub fn bucket_of(tgid: u32, buckets: u32) -> u32 {
    ((u64::from(tgid.wrapping_mul(0x9e37_79b9)) * u64::from(buckets)) >> 32) as u32
}

impl Bucket {
    /// The index of the target of `tgid`, which is not 0.
    #[inline(always)]
    pub fn find(&self, tgid: u32) -> Option<u32> {
        let mut words = self.0.iter().map(Counter::get);
        Some(words.find(|word| word >> 32 == tgid.into())? as u32)
    }
}

#[cfg(not(target_arch = "bpf"))]
impl Bucket {
    fn word(tgid: u32, index: u32) -> u64 {
        u64::from(tgid) << 32 | u64::from(index)
    }

    /// Leads `tgid` to `index` instead of any other, unless the bucket is full.
    pub fn insert(&self, tgid: u32, index: u32) -> Option<()> {
        let of = |tgid: u32| self.0.iter().find(|word| word.get() >> 32 == tgid.into());
        of(tgid).or(of(0))?.set(Self::word(tgid, index));
        Some(())
    }

    /// Forgets `tgid` if it leads to `index`. After an exec it may already lead to another.
    pub fn remove(&self, tgid: u32, index: u32) {
        let is_it = |word: &&Counter| word.get() == Self::word(tgid, index);
        self.0.iter().filter(is_it).for_each(|word| word.set(0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_the_old_program_leaves_the_one_that_replaced_it() {
        let bucket = Bucket::default();
        for (tgid, index) in [(5, 1), (7, 2), (7, 0)] {
            bucket.insert(tgid, index).unwrap();
        }
        bucket.remove(7, 2);
        bucket.remove(5, 1);
        assert_eq!([5, 7].map(|tgid| bucket.find(tgid)), [None, Some(0)]);
    }

    #[test]
    fn a_full_bucket_refuses_and_keeps_what_it_has() {
        let bucket = Bucket::default();
        let taken = (1..=9).filter_map(|tgid| bucket.insert(tgid, tgid));
        assert_eq!(taken.count(), 8);
        assert!((1..=8).all(|tgid| bucket.find(tgid) == Some(tgid)));
    }

    #[test]
    fn ids_in_any_small_stride_fit() {
        for stride in 1..=128 {
            let mut loads = [0; 1024 * BUCKETS_PER_PROCESS as usize];
            for n in 0..1024 {
                loads[bucket_of(300 + n * stride, loads.len() as u32) as usize] += 1;
            }
            assert!(loads.iter().all(|&load| load <= 8), "{stride}");
        }
    }
}
