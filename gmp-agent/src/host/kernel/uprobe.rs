//! Attaches a program to USDT probes, with their semaphores, which aya cannot pass.
//!
//! One `uprobe_multi` link covers every site, and needs less privilege. A kernel that lacks it,
//! or whose link sees only a process's first thread, gets a perf event for each site.

use super::error::{Error, refused, require};
use super::{map_fd, syscall};
use aya::Ebpf;
use aya_obj::generated::bpf_attach_type::{BPF_PERF_EVENT, BPF_TRACE_UPROBE_MULTI};
use aya_obj::generated::{PERF_FLAG_FD_CLOEXEC, bpf_attr, bpf_cmd, bpf_prog_type, perf_event_attr};
use gmp_inspect::layout::ProbeSite;
use gmp_model::ids::Pid;
use rustix::thread::CapabilitySet;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

const PERF_UPROBE_TYPE: &str = "/sys/bus/event_source/devices/uprobe/type";

/// A loaded program that probes can run. Its cookie is the [`gmp_abi::probe::Probe`] that fired.
pub struct ProbeProgram {
    fd: OwnedFd,
    /// The kernel's number for uprobe events, where those must be used.
    perf_type: Option<u32>,
}

/// Probes that are on. Dropping this turns them off.
pub struct ProbeLinks(Vec<OwnedFd>);

impl Drop for ProbeLinks {
    /// Closing a link waits for the kernel, for up to a second, so another thread does it.
    fn drop(&mut self) {
        let links = std::mem::take(&mut self.0);
        std::thread::Builder::new().spawn(move || drop(links)).ok();
    }
}

impl ProbeProgram {
    /// Loads the program `name` of `object` against the maps of `ebpf`.
    pub(super) fn load(object: &[u8], ebpf: &Ebpf, name: &str) -> Result<Self, Error> {
        let not_loaded = refused("load the probes' program");
        if let Ok(fd) = load(object, ebpf, name, BPF_TRACE_UPROBE_MULTI as u32) {
            let multi = Self {
                fd,
                perf_type: None,
            };
            if multi.has_sound_multi_links() {
                return Ok(multi);
            }
        }
        let perf_type = std::fs::read_to_string(PERF_UPROBE_TYPE).ok();
        let perf_type = perf_type.and_then(|text| text.trim().parse().ok());
        if perf_type.is_none() {
            return Err(Error::Unsupported("attach uprobes (CONFIG_UPROBE_EVENTS)"));
        }
        require(CapabilitySet::SYS_ADMIN, "CAP_SYS_ADMIN on this kernel")?;
        let fd = load(object, ebpf, name, 0).map_err(not_loaded)?;
        Ok(Self { fd, perf_type })
    }

    /// Whether it attaches in the way that takes `CAP_SYS_ADMIN`.
    pub fn uses_perf_events(&self) -> bool {
        self.perf_type.is_some()
    }

    /// A kernel that has the links gets as far as finding that `/` is no regular file. The fix for
    /// their filter came with a check that refuses a negative id before that.
    fn has_sound_multi_links(&self) -> bool {
        let site = ProbeSite {
            probe: gmp_abi::probe::Probe::Schedule,
            offset: 0,
            semaphore: 0,
        };
        let error = |pid| {
            self.multi_link(c"/", Pid(pid), &[site])
                .err()?
                .raw_os_error()
        };
        error(0) == Some(libc::EBADF) && error(-1) == Some(libc::EINVAL)
    }

    /// Runs the program whenever a thread of `pid` passes one of `sites`.
    pub fn attach(&self, pid: Pid, sites: &[ProbeSite]) -> Result<ProbeLinks, Error> {
        // This reaches a deleted file, and one in another mount namespace.
        let path = CString::new(format!("/proc/{pid}/exe")).expect("it has no NUL");
        let links = match self.perf_type {
            None => self.multi_link(&path, pid, sites).map(|link| vec![link]),
            Some(perf_type) => {
                let link = |site| self.perf_link(perf_type, &path, pid, site);
                sites.iter().map(link).collect()
            }
        };
        let not_attached = refused("attach the probes");
        links.map(ProbeLinks).map_err(not_attached)
    }

    fn multi_link(&self, path: &CStr, pid: Pid, sites: &[ProbeSite]) -> io::Result<OwnedFd> {
        let column = |of: fn(&ProbeSite) -> u64| sites.iter().map(of).collect::<Vec<_>>();
        let offsets = column(|site| site.offset);
        let semaphores = column(|site| site.semaphore);
        let cookies = column(|site| site.probe as u64);
        let mut attr = syscall::link_attributes(self.fd.as_fd(), BPF_TRACE_UPROBE_MULTI);
        // SAFETY: this is the part of the attributes that the attach type selects. The path and
        // the arrays, which have `cnt` elements, outlive the call.
        unsafe {
            let multi = &mut attr.link_create.__bindgen_anon_3.uprobe_multi;
            multi.path = address(path.as_ptr());
            multi.offsets = address(offsets.as_ptr());
            multi.ref_ctr_offsets = address(semaphores.as_ptr());
            multi.cookies = address(cookies.as_ptr());
            multi.cnt = sites.len() as u32;
            multi.pid = pid.0.cast_unsigned();
            syscall::create(bpf_cmd::BPF_LINK_CREATE, &attr)
        }
    }

    /// The link keeps the event alive.
    fn perf_link(&self, kind: u32, path: &CStr, pid: Pid, site: &ProbeSite) -> io::Result<OwnedFd> {
        // SAFETY: the struct holds only integers.
        let mut event: perf_event_attr = unsafe { std::mem::zeroed() };
        event.type_ = kind;
        event.size = size_of_val(&event) as u32;
        event.config = site.semaphore << 32;
        event.__bindgen_anon_3.uprobe_path = address(path.as_ptr());
        event.__bindgen_anon_4.probe_offset = site.offset;
        let (any_cpu, no_group, flags) = (-1, -1, PERF_FLAG_FD_CLOEXEC as libc::c_ulong);
        // SAFETY: the event and its path outlive the call, which returns a descriptor.
        let event = unsafe {
            let open = libc::SYS_perf_event_open;
            syscall::owned(libc::syscall(open, &event, pid.0, any_cpu, no_group, flags))?
        };
        let mut attr = syscall::link_attributes(self.fd.as_fd(), BPF_PERF_EVENT);
        attr.link_create.__bindgen_anon_2.target_fd = syscall::raw(event.as_fd());
        attr.link_create.__bindgen_anon_3.perf_event.bpf_cookie = site.probe as u64;
        // SAFETY: the attributes hold no address.
        unsafe { syscall::create(bpf_cmd::BPF_LINK_CREATE, &attr) }
    }
}

/// aya gives a uprobe program no attach type, so this relocates and loads it without aya.
fn load(object: &[u8], ebpf: &Ebpf, name: &str, attach_type: u32) -> io::Result<OwnedFd> {
    let mut object = aya_obj::Object::parse(object).map_err(io::Error::other)?;
    let maps = std::mem::take(&mut object.maps);
    let loaded = maps
        .iter()
        .filter_map(|(name, map)| Some((name.as_str(), map_fd(ebpf.map(name)?).as_raw_fd(), map)));
    let text = object
        .functions
        .keys()
        .map(|&(section, _)| section)
        .collect();
    object
        .relocate_maps(loaded, &text)
        .map_err(io::Error::other)?;
    object.relocate_calls(&text).map_err(io::Error::other)?;
    let program = &object.programs[name];
    let code = &object.functions[&program.function_key()].instructions;

    let mut attr = syscall::attributes();
    // SAFETY: this is the part of the attributes that the command reads. The code and the licence
    // outlive the call.
    unsafe {
        let load = &mut attr.__bindgen_anon_3;
        load.prog_type = bpf_prog_type::BPF_PROG_TYPE_KPROBE as u32;
        load.expected_attach_type = attach_type;
        load.insns = address(code.as_ptr());
        load.insn_cnt = code.len() as u32;
        load.license = address(program.license.as_ptr());
        for (to, from) in load.prog_name.iter_mut().zip(name.bytes()) {
            *to = from.cast_signed();
        }
        syscall::create(bpf_cmd::BPF_PROG_LOAD, &attr).inspect_err(|_| log_refusal(attr))
    }
}

/// Loads a refused program again, for what the verifier has to say.
///
/// # Safety
/// `attr` is valid for `BPF_PROG_LOAD`.
unsafe fn log_refusal(mut attr: bpf_attr) {
    let mut log = vec![0u8; 1 << 20];
    attr.__bindgen_anon_3.log_level = 1;
    attr.__bindgen_anon_3.log_size = log.len() as u32;
    attr.__bindgen_anon_3.log_buf = address(log.as_mut_ptr());
    // SAFETY: the caller's promise, and the log outlives the call.
    drop(unsafe { syscall::create(bpf_cmd::BPF_PROG_LOAD, &attr) });
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
    tracing::debug!("the verifier says: {}", log.to_string_lossy());
}

fn address<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}
