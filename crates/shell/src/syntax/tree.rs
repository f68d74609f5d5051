//! The syntax tree.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::text::Text;

pub(crate) type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub(crate) struct Chain {
    pub(crate) first: Pipeline,
    /// Each with whether it runs after success.
    pub(crate) rest: Vec<(bool, Pipeline)>,
    pub(crate) in_background: bool,
}

pub(crate) struct Pipeline {
    pub(crate) negated: bool,
    pub(crate) commands: Vec<Command>,
}

pub(crate) struct Command {
    pub(crate) form: Box<Form>,
    pub(crate) redirects: Vec<Redirect>,
}

pub(crate) enum Form {
    Simple {
        assignments: Vec<Word>,
        words: Vec<Word>,
    },
    Group(List),
    Subshell(List),
    /// Each condition with its body, and the `else`.
    If(Vec<(List, List)>, List),
    While {
        until: bool,
        condition: List,
        body: List,
    },
    /// `for` or `select`. Without words it takes the arguments.
    For {
        name: Text,
        words: Option<Vec<Text>>,
        selects: bool,
        body: List,
    },
    /// `for ((start; condition; step))`.
    Counting([Text; 3], List),
    Case(Text, Vec<Arm>),
    Arithmetic(Text),
    Test(Test),
    Function(Text, Rc<Command>),
}

pub(crate) struct Word {
    pub(crate) text: Text,
    /// For `NAME=(...)`, whose text ends with the `=`.
    pub(crate) elements: Option<Vec<Text>>,
}

pub(crate) struct Arm {
    pub(crate) patterns: Vec<Text>,
    pub(crate) body: List,
    pub(crate) end: ArmEnd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ArmEnd {
    /// `;;`
    Leave,
    /// `;&`
    FallThrough,
    /// `;;&`
    TestNext,
}

/// The inside of `[[ ]]`.
pub(crate) enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    Unary(String, Text),
    Binary(Text, String, Text),
}

pub(crate) struct Redirect {
    /// `None` for `{name}>`, where bash picks the number.
    pub(crate) descriptor: Option<u32>,
    pub(crate) target: Target,
}

pub(crate) enum Target {
    Read(Text),
    Write {
        path: Text,
        append: bool,
    },
    /// `<>`
    ReadWrite(Text),
    /// The word after `>&` or `<&`.
    Duplicate(Text),
    Heredoc {
        body: Rc<OnceCell<Text>>,
        expands: bool,
    },
    HereString(Text),
}

impl Redirect {
    /// `2>&1`.
    pub(crate) fn errors_to_output() -> Self {
        Self { descriptor: Some(2), target: Target::Duplicate(Text::plain("1")) }
    }
}
