#[global_allocator]
static ALLOCATOR: store::Allocator = store::Allocator;

fn main() -> std::process::ExitCode {
    russet::main()
}
