// swift-tools-version: 6.3
import PackageDescription

// A package of its own, so that it adds nothing to a consumer's build. run.py supplies the flags that it needs.
let package = Package(
    name: "fuzz",
    dependencies: [
        .package(
            name: "swift-direct-http", path: "..", traits: ["Brotli", "Zstd", "ISAL", "PublicSuffix", "IDNA", "HTTP3"])
    ],
    targets: [
        .systemLibrary(name: "CBrotliEncoder"),
        .executableTarget(
            name: "dhttp-fuzz",
            dependencies: [.product(name: "DirectHTTPResolvers", package: "swift-direct-http"), "CBrotliEncoder"],
            // The command's parsers are compiled in, and libcsv's module is in no product.
            swiftSettings: [.unsafeFlags(["-I", Context.packageDirectory + "/../Sources/CDirectCSV"])]),
    ]
)
