//! What the program at `exec` tells the agent, and what it needs to know of the kernel.

/// Where this kernel keeps the fields that lead from an exec to an [`Exec`]. The agent looks them
/// up in BTF.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ExecOffsets {
    /// `linux_binprm.file`.
    pub file: u32,
    /// `file.f_inode`.
    pub inode: u32,
    /// `inode.i_ino`.
    pub inode_number: u32,
    /// `inode.i_generation`, which tells a reused number from its last use.
    pub generation: u32,
    /// `inode.i_size`.
    pub size: u32,
    /// `file.f_path.dentry`.
    pub dentry: u32,
    /// `dentry.d_name.name`.
    pub file_name: u32,
    /// `task_struct.thread_pid`.
    pub pid: u32,
    /// `pid.level`.
    pub level: u32,
    /// `pid.numbers`.
    pub numbers: u32,
    /// `pid_namespace.ns.inum`.
    pub namespace_id: u32,
    /// `task_struct.cgroups`.
    pub cgroups: u32,
    /// `css_set.dfl_cgrp`: the cgroup in the unified hierarchy.
    pub cgroup: u32,
    /// `cgroup.self.parent`.
    pub parent: u32,
    /// `cgroup.kn`.
    pub node: u32,
    /// `kernfs_node.name`.
    pub node_name: u32,
}

/// What was started, and where. It stays the same when a service is restarted, although its
/// cgroup is made anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Origin {
    /// A digest of the executable's identity and base name.
    pub executable: u64,
    /// A digest of the last names in the cgroup's path, or 0 for the root.
    pub cgroup: u64,
}

/// One start of a program.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Exec {
    /// What was started, and where.
    pub origin: Origin,
    /// The executable's size, by which the agent knows that the process still runs it.
    pub size: u64,
    /// The process's id in the agent's PID namespace.
    pub pid: u64,
}
