// The legacy name of a trait's method holds paths, and so dots.
struct Seed(u64);

trait Stir {
    fn stir(&self) -> u64;
}

impl Stir for Seed {
    #[inline(never)]
    fn stir(&self) -> u64 {
        (0..100).fold(self.0, |state, i| (state ^ i).wrapping_mul(state | 5))
    }
}

fn main() {
    println!("{}", (0..1_500_000).fold(1, |state, i| Seed(state ^ i).stir()));
}
