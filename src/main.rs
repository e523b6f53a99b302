#[global_allocator]
static ALLOCATOR: store::Allocator = store::Allocator;

fn main() -> std::process::ExitCode {
    // The workers allow them again, once they know `maxmemory`.
    store::allow_huge_pages(false);
    russet::main()
}
