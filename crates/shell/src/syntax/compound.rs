//! The commands that start with a keyword or a bracket.

use super::parser::{Parsed, Parser, Problem};
use super::scan::closing;
use super::tree::{Arm, ArmEnd, Chain, Form, List, Pipeline, Test};
use crate::text::Text;

const COMPARISONS: [&str; 13] =
    ["==", "=", "!=", "=~", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];

impl Parser<'_> {
    pub(super) fn compound(&mut self) -> Parsed<Option<Box<Form>>> {
        type Rule<'t> = fn(&mut Parser<'t>) -> Parsed<Box<Form>>;
        let rules: [(&str, Rule<'_>); 10] = [
            ("{", |parser| Ok(Box::new(Form::Group(parser.body("}")?)))),
            ("if", Self::if_clause),
            ("while", |parser| parser.while_loop(false)),
            ("until", |parser| parser.while_loop(true)),
            ("for", |parser| parser.for_loop(false)),
            ("select", |parser| parser.for_loop(true)),
            ("case", Self::case),
            ("[[", Self::test_command),
            ("function", |parser| parser.word().and_then(|name| parser.function(name))),
            ("coproc", Self::coprocess),
        ];
        match rules.into_iter().find(|(keyword, _)| self.take_keyword(keyword)) {
            Some((_, rule)) => rule(self).map(Some),
            None if self.rest().starts_with(b"(") => self.parenthesis().map(Some),
            None => Ok(None),
        }
    }

    fn parenthesis(&mut self) -> Parsed<Box<Form>> {
        if let Some(expression) = self.arithmetic()? {
            return Ok(Box::new(Form::Arithmetic(expression)));
        }
        self.take("(");
        Ok(Box::new(Form::Subshell(self.body(")")?)))
    }

    /// The inside of `((...))`, if that comes next and is not two subshells.
    fn arithmetic(&mut self) -> Parsed<Option<Text>> {
        let start = self.at;
        if self.take("((") {
            let expression = self.scanned(|parser| parser.skip_to(b')'))?;
            if self.take("))") {
                return Ok(Some(expression));
            }
        }
        self.at = start;
        Ok(None)
    }

    fn commands(&mut self) -> Parsed<List> {
        Some(self.list()?).filter(|list| !list.is_empty()).ok_or_else(|| self.unexpected())
    }

    fn body(&mut self, closer: &str) -> Parsed<List> {
        let list = self.commands()?;
        self.expect(closer).map(|()| list)
    }

    fn if_clause(&mut self) -> Parsed<Box<Form>> {
        let mut branches = vec![];
        while branches.is_empty() || self.take_keyword("elif") {
            branches.push((self.body("then")?, self.commands()?));
        }
        let otherwise = if self.take_keyword("else") { self.commands()? } else { vec![] };
        self.expect("fi").map(|()| Box::new(Form::If(branches, otherwise)))
    }

    fn while_loop(&mut self, until: bool) -> Parsed<Box<Form>> {
        Ok(Box::new(Form::While { until, condition: self.body("do")?, body: self.body("done")? }))
    }

    fn for_loop(&mut self, selects: bool) -> Parsed<Box<Form>> {
        self.skip_blanks();
        if let Some(header) = self.arithmetic()? {
            let mut done = 0;
            let parts = [(); 3].map(|()| {
                let rest = header.tail(done);
                let length = closing(rest.as_str(), b';');
                done += length + 1;
                rest.slice(0..length)
            });
            if self.text.is_some() && done != header.len() + 1 {
                return Err(Problem::Syntax("this loop needs three expressions".into(), self.at));
            }
            return Ok(Box::new(Form::Counting(parts, self.loop_body()?)));
        }
        let name = self.word()?;
        self.skip_lines()?;
        let mut words = self.take_keyword("in").then(Vec::new);
        while let Some(words) = words.as_mut().filter(|_| self.is_at_word()) {
            words.push(self.word()?);
        }
        Ok(Box::new(Form::For { name, words, selects, body: self.loop_body()? }))
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.take(";");
        self.skip_lines()?;
        if self.take_keyword("{") {
            self.body("}")
        } else {
            self.expect("do").and_then(|()| self.body("done"))
        }
    }

    fn case(&mut self) -> Parsed<Box<Form>> {
        const ENDS: [(&str, ArmEnd); 3] =
            [(";;&", ArmEnd::TestNext), (";;", ArmEnd::Leave), (";&", ArmEnd::FallThrough)];
        let (subject, mut arms) = (self.word()?, vec![]);
        self.skip_lines()?;
        self.expect("in")?;
        self.skip_lines()?;
        while !self.is_at("esac") {
            self.take("(");
            let mut patterns = vec![];
            while patterns.is_empty() || self.take("|") {
                patterns.push(self.word()?);
                self.skip_blanks();
            }
            self.expect(")")?;
            let body = self.list()?;
            let end = ENDS.into_iter().find(|(operator, _)| self.take(operator));
            arms.push(Arm { patterns, body, end: end.map_or(ArmEnd::Leave, |(_, end)| end) });
            self.skip_lines()?;
            if end.is_none() {
                break;
            }
        }
        self.expect("esac").map(|()| Box::new(Form::Case(subject, arms)))
    }

    /// Read as a command in the background, whose pipes are unknown.
    fn coprocess(&mut self) -> Parsed<Box<Form>> {
        let start = self.at;
        if !self.is_at("{") && self.is_at_word() {
            self.word()?;
            self.at = if self.is_at("{") || self.rest().starts_with(b"(") { self.at } else { start };
        }
        let first = Pipeline { negated: false, commands: vec![self.command()?] };
        Ok(Box::new(Form::Group(vec![Chain { first, rest: vec![], in_background: true }])))
    }

    fn test_command(&mut self) -> Parsed<Box<Form>> {
        let test = self.alternatives()?;
        self.expect("]]").map(|()| Box::new(Form::Test(test)))
    }

    fn alternatives(&mut self) -> Parsed<Test> {
        let mut any = vec![];
        while any.is_empty() || self.take("||") {
            let mut all = vec![];
            while all.is_empty() || self.take("&&") {
                self.skip_lines()?;
                all.push(self.nested(Self::test)?);
                self.skip_lines()?;
            }
            any.push(Test::All(all));
        }
        Ok(Test::Any(any))
    }

    fn test(&mut self) -> Parsed<Test> {
        if self.take_keyword("!") {
            return Ok(Test::Not(Box::new(self.nested(Self::test)?)));
        } else if self.take("(") {
            let inner = self.alternatives()?;
            return self.expect(")").map(|()| inner);
        } else if self.is_at("]]") {
            return Err(self.unexpected());
        }
        let is_unary =
            matches!(self.rest(), [b'-', letter, b' ' | b'\t', ..] if letter.is_ascii_alphabetic());
        let left = self.word()?;
        if is_unary {
            return Ok(Test::Unary(left.as_str().to_owned(), self.word()?));
        }
        let operator = COMPARISONS.into_iter().find(|operator| self.take_keyword(operator));
        let Some(operator) = operator.or_else(|| ["<", ">"].into_iter().find(|operator| self.take(operator)))
        else {
            return Ok(Test::Unary("-n".into(), left));
        };
        self.skip_blanks();
        let right =
            if operator == "=~" { self.scanned(|parser| parser.skip_word(b"(|"))? } else { self.word()? };
        Ok(Test::Binary(left, operator.into(), right))
    }
}
