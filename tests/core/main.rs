//! The crate against naive references, at every instruction set that the machine has.

mod bp;
mod classify;
mod flow;
mod front_end;
mod general;
mod graph;
mod image;
mod marching;
mod motion;
mod regions;
mod runtime;
mod solvers;
mod stereo;
mod support;

use support::*;
