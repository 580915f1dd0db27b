//! The choice of instruction set. Each kernel is written once, generic over a `fearless_simd` token.

use std::fmt;

use fearless_simd::{Fallback, Level};

use crate::error::{Result, ensure};

/// Every level's name and vector width in bits, whether or not this machine has it.
const WIDTHS: [(&str, u32); 4] = [("scalar", 0), ("neon", 128), ("avx2", 256), ("avx512", 512)];

/// An instruction set that this machine has. Results are the same bits at every level.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel(pub(crate) Token);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    Scalar(Fallback),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl SimdLevel {
    /// The levels of this machine, narrowest first.
    pub fn available() -> impl DoubleEndedIterator<Item = Self> {
        let tokens = [
            Some(Token::Scalar(Fallback::new())),
            #[cfg(target_arch = "aarch64")]
            Level::new().as_neon().map(Token::Neon),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map(Token::Avx2),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx512().map(Token::Avx512),
        ];
        tokens.into_iter().flatten().map(Self)
    }

    /// The widest level of this machine that is no wider than the named one.
    pub fn at_most(name: &str) -> Result<Self> {
        let width =
            |name: &str| WIDTHS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|w| w.1);
        let level = Self::available().rfind(|level| width(level.name()) <= width(name));
        ensure!(level.is_some(), "LABELFIELD_SIMD", "is {name:?}; expected scalar, neon, avx2 or avx512");
        Ok(level.expect("checked above"))
    }

    /// `scalar`, `neon`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Token::Scalar(_) => "scalar",
            #[cfg(target_arch = "aarch64")]
            Token::Neon(_) => "neon",
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(_) => "avx512",
        }
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Compiles `$body` for each level and runs the one for `$level`, with its token bound to `$simd`.
///
/// Whatever the body calls is compiled for that level only if it is inlined, so kernels and their closures
/// are `#[inline(always)]`. `fearless_simd::dispatch!` would compile two more levels that few machines need.
macro_rules! dispatch {
    ($level:expr, $simd:pat => $first:expr; $last:expr) => {
        $crate::runtime::dispatch!($level, $simd => { $first; $last })
    };
    ($level:expr, $simd:pat => $body:expr) => {
        match $level.0 {
            $crate::runtime::Token::Scalar(token) => $crate::runtime::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "aarch64")]
            $crate::runtime::Token::Neon(token) => $crate::runtime::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::Token::Avx2(token) => $crate::runtime::dispatch!(@run token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::Token::Avx512(token) => $crate::runtime::dispatch!(@run token, $simd => $body),
        }
    };
    (@run $token:ident, $simd:pat => $body:expr) => {
        fearless_simd::Simd::vectorize($token, #[inline(always)] || {
            let $simd = $token;
            $body
        })
    };
}
pub(crate) use dispatch;
