//! The generators and the executor, held against closed formulas and against a plain longest path.

mod damage;
mod formulas;
mod limits;
mod oracle;
mod random;
mod steady;
mod timing;
mod uneven;
