//! The runtime's functions by name, and what each does with globals.

use super::image::Image;
use super::symbolic::{self, Event};
use super::{Error, NotFound, module};
use crate::address::{Bias, LinkAddress};
use crate::layout::FunctionTable;
use crate::symbols::pclntab::{Function, Functions};
use std::cell::OnceCell;

gmp_abi::codes! {
    /// The functions that are read. Each has a caller that never runs hot, or is far too large to
    /// inline, so that it is there under profile-guided optimisation too.
    Anchor {
        /// Appends to `allgs`.
        Allgadd = "runtime.allgadd",
        /// Records scheduling latency and mutex wait.
        Casgstatus = "runtime.casgstatus",
        /// Is marked as a wrapper.
        Deferreturn = "runtime.deferreturn",
        /// Allocates an HTTP connection, which points to its transport.
        DialConn = "net/http.(*Transport).dialConn",
        /// Records a pause, up to Go 1.21.
        GcMarkTermination = "runtime.gcMarkTermination",
        /// Adds to the global lists of free Gs.
        Gfpurge = "runtime.gfpurge",
        /// Prints the reason for a wait.
        Goroutineheader = "runtime.goroutineheader",
        /// Allocates a channel.
        Makechan = "runtime.makechan",
        /// Allocates a G.
        Malg = "runtime.malg",
        /// Adds to `allm`.
        Mcommoninit = "runtime.mcommoninit",
        /// Takes an M off `allm`, and keeps its counts.
        Mexit = "runtime.mexit",
        /// Starts a goroutine.
        Newproc1 = "runtime.newproc1",
        /// Makes a G for a thread of C's.
        OneNewExtraM = "runtime.oneNewExtraM",
        /// Allocates a database pool.
        OpenDb = "database/sql.OpenDB",
        /// Ranges over `allp`.
        Preemptall = "runtime.preemptall",
        /// Allocates a P.
        Procresize = "runtime.procresize",
        /// Prints the global state, with labels.
        Schedtrace = "runtime.schedtrace",
        /// Sleeps until a signal comes.
        SignalRecv = "os/signal.signal_recv",
        /// Records a stop, from Go 1.22.
        StartTheWorld = "runtime.startTheWorldWithSema",
        /// Sleeps while the program is idle.
        Sysmon = "runtime.sysmon",
        /// Sleeps until a thread is wanted.
        TemplateThread = "runtime.templateThread",
    }
}

/// A Go executable whose function table has been found.
pub struct Program<'a> {
    pub image: &'a Image<'a>,
    pub table: FunctionTable,
    /// Whether `table` leads to the trees of inlined calls.
    pub inlining: Result<(), NotFound>,
    anchors: [Option<Function>; Anchor::ALL.len()],
    events: [OnceCell<Vec<Event>>; Anchor::ALL.len()],
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image<'a>) -> Result<Self, Error> {
        let (mut table, inlining) = module::function_table(image)?;
        let anchors = find_anchors(Functions::new(&table, image, Bias(0)));
        // The runtime marks this one as a wrapper, to keep it out of tracebacks.
        let wrapper = anchors[Anchor::Deferreturn as usize].as_ref();
        table.wrapper = wrapper.map(|f| f.kind).filter(|&kind| kind != 0);
        Ok(Self {
            image,
            table,
            inlining,
            anchors,
            events: Default::default(),
        })
    }

    /// Whether the linker kept the function.
    pub fn has(&self, anchor: Anchor) -> bool {
        self.anchors[anchor as usize].is_some()
    }

    /// Where the function starts.
    pub fn entry(&self, anchor: Anchor) -> Result<LinkAddress, NotFound> {
        Ok(LinkAddress(self.function(anchor)?.code.start.0))
    }

    fn function(&self, anchor: Anchor) -> Result<&Function, NotFound> {
        let function = self.anchors[anchor as usize].as_ref();
        function.ok_or_else(|| NotFound::new(anchor.name()))
    }

    /// What the function does with globals, in the order of its code.
    pub fn events(&self, anchor: Anchor) -> Result<&[Event], NotFound> {
        let function = self.function(anchor)?;
        let functions = Functions::new(&self.table, self.image, Bias(0));
        let run = || symbolic::events(function, self.image, functions);
        Ok(self.events[anchor as usize].get_or_init(run))
    }
}

/// Takes the first function of each name: a later one only adapts it to calls from assembly.
fn find_anchors(functions: Functions) -> [Option<Function>; Anchor::ALL.len()] {
    let mut anchors = [const { None }; Anchor::ALL.len()];
    for function in functions.all() {
        let Some(start) = functions.name_start::<32>(&function) else {
            continue;
        };
        let name = start.split(|&byte| byte == 0).next().unwrap_or_default();
        if let Some(anchor) = Anchor::ALL.iter().find(|a| a.name().as_bytes() == name) {
            anchors[*anchor as usize].get_or_insert(function);
            if anchors.iter().all(Option::is_some) {
                break;
            }
        }
    }
    anchors
}
