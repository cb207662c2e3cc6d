//! What needs Linux: `/proc`, subreapers, and what it alone tells of a pipe or a process group.

mod children;
mod descendants;
mod hosts;
mod own_stdio;
