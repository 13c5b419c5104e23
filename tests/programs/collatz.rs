#[inline(never)]
fn steps(start: u64) -> usize {
    std::iter::successors(Some(start), |&n| match n {
        1 => None,
        _ if n % 2 == 0 => Some(n / 2),
        _ => Some(3 * n + 1),
    })
    .count()
}

fn main() {
    println!("{:?}", (1..2_000_000).map(steps).max());
}
