//! The expressions of APPLY and FILTER.

mod functions;
mod parse;
mod time;
mod value;

use std::cmp::Ordering;

use functions::Function;
pub(crate) use parse::Scope;
use smallvec::SmallVec;
pub use value::Value;

use crate::error::{Error, Result, shown};
use crate::limits::held::Held;
use crate::words::Name;

#[derive(Clone, Copy)]
enum Operator {
    Arithmetic(fn(f64, f64) -> f64),
    /// With `None`, one side is NaN.
    Comparison(fn(Option<Ordering>) -> bool),
    And,
    Or,
}

#[derive(Clone)]
enum Node {
    Constant(Value),
    /// Its place in a row, and its name.
    Property(usize, Name),
    Not(Box<Node>),
    /// Operators of one rank, from left to right. A long row of them takes no deep stack.
    Chain(Box<Node>, Vec<(Operator, Node)>),
    Exists(Box<Node>),
    Case(Box<[Node; 3]>),
    Call(&'static Function, Vec<Node>),
}

#[derive(Clone)]
pub(crate) struct Expression {
    root: Node,
    /// About how many nodes it has.
    pub(crate) size: usize,
}

impl Expression {
    pub(crate) fn evaluate(&self, row: &[Value]) -> Result<Value> {
        self.root.evaluate(row, &mut Held::default())
    }
}

impl Node {
    /// `made` counts what the functions have given. Many such values may wait for a call or an operator.
    fn evaluate(&self, row: &[Value], made: &mut Held) -> Result<Value> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Property(place, name) => match &row[*place] {
                Value::Missing => {
                    return Err(Error::no_value(format_args!(
                        "Could not find the value for a parameter name, consider using EXISTS if \
                         applicable for {}",
                        shown(name)
                    )));
                }
                value => value.clone(),
            },
            Self::Not(inner) => (!inner.evaluate(row, made)?.is_true()).into(),
            Self::Chain(first, rest) => {
                let mut value = first.evaluate(row, made)?;
                for (operator, right) in rest {
                    value = operator.apply(&value, right, row, made)?;
                }
                value
            }
            Self::Exists(inner) => match &**inner {
                Self::Property(place, _) => !row[*place].is_absent(),
                inner => !inner.evaluate(row, made)?.is_absent(),
            }
            .into(),
            Self::Case(parts) => {
                let [test, then, otherwise] = &**parts;
                if test.evaluate(row, made)?.is_true() { then } else { otherwise }
                    .evaluate(row, made)?
            }
            Self::Call(function, arguments) => {
                let values: Result<SmallVec<[Value; 3]>> =
                    arguments.iter().map(|argument| argument.evaluate(row, made)).collect();
                let value = function.call(&values?)?;
                made.add(value.bytes())?;
                value
            }
        })
    }
}

impl Operator {
    fn apply(self, left: &Value, right: &Node, row: &[Value], made: &mut Held) -> Result<Value> {
        Ok(match self {
            Self::And => (left.is_true() && right.evaluate(row, made)?.is_true()).into(),
            Self::Or => (left.is_true() || right.evaluate(row, made)?.is_true()).into(),
            Self::Comparison(holds) => holds(left.compare(&right.evaluate(row, made)?)).into(),
            Self::Arithmetic(apply) => {
                let numbers = left.number().zip(right.evaluate(row, made)?.number());
                let (left, right) =
                    numbers.ok_or_else(|| Error::expression("Invalid numeric value"))?;
                Value::Number(apply(left, right))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Fixed;

    impl Scope for Fixed {
        fn property(&mut self, name: &[u8]) -> Result<usize> {
            Ok(usize::from(name != b"n"))
        }
    }

    fn outcome(text: &str) -> String {
        let row = [Value::Number(7.0), Value::Missing];
        match Expression::parse(text.as_bytes(), &mut Fixed).and_then(|it| it.evaluate(&row)) {
            Ok(value) => String::from_utf8_lossy(&value.text().unwrap_or_default()).into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn operators_bind_in_their_order() {
        for (text, wanted) in [
            ("1 + 2 * 3 ^ 2 ^ 0", "7"),
            ("@n - 2 - 1", "4"),
            ("@n -1", "6"),
            ("-@n % 4", "-3"),
            ("!@n < 5 && '10' > 9", "1"),
            ("exists(@other) && @other > 1 || 0", "0"),
            ("case(@n == 7, 'it\\'s', @other)", "it's"),
            ("format('%s: 100%%', upper(substr('hello', 1, -1)))", "ELL: 100%"),
            ("timefmt(month(parsetime('2024-02-29 13:05', '%F %R')))", "2024-02-01T00:00:00Z"),
            ("dayofweek(0) + dayofyear(86400) + year(0)", "1975"),
            ("timefmt(0, '%Q')", ""),
            ("1 / 0", "inf"),
        ] {
            assert_eq!(outcome(text), wanted, "{text}");
        }
    }

    #[test]
    fn what_functions_make_is_bounded_in_all() {
        let row = [Value::from(&vec![b'a'; crate::limits::STRING_BYTES][..])];
        let copy = |times: usize| {
            let text = vec!["strlen(to_str(@n))"; times].join("+");
            Expression::parse(text.as_bytes(), &mut Fixed).unwrap().evaluate(&row)
        };
        assert!(copy(2).is_ok());
        assert!(copy(65).unwrap_err().to_string().contains("1 GB"));
    }

    #[test]
    fn faults_are_named() {
        assert_eq!(outcome("1 + * 2"), "SEARCH_SYNTAX Syntax error at offset 4 near '* 2'");
        assert!(outcome("@other + 1").contains("consider using EXISTS"));
        assert!(outcome(&"(".repeat(1000)).contains("nested"));
        assert!(outcome(&"2^".repeat(1000)).contains("nested"));
        assert_eq!(outcome(&["1"; 20_000].join("+")), "20000");
    }
}
