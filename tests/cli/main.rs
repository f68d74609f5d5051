//! End-to-end tests of the binary.

mod accelerate;
mod bad_input;
mod check;
mod compare;
mod deepspeed;
mod deepspeed_reference;
mod fairseq;
mod fine_tuning;
mod gallery;
mod manual;
mod megatron;
mod merak;
mod optimize;
mod pictures;
mod plan;
mod predict;
mod scenarios;
mod schedule_files;
mod schedules;
mod scripts;
mod simulate;
mod stability;
mod support;
mod torchtitan;
mod traces;
