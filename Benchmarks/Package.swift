// swift-tools-version: 6.3
import PackageDescription

// A package of its own, so that it measures what a consumer gets: the public API, in another module's release build.
let package = Package(
    name: "benchmarks",
    dependencies: [
        .package(name: "swift-direct-http", path: "..", traits: ["Brotli", "Zstd", "ISAL", "PublicSuffix", "IDNA"])
    ],
    targets: [
        .executableTarget(
            name: "direct-bench", dependencies: [.product(name: "DirectHTTP", package: "swift-direct-http")]),
        // The parsers are not public, so their sources are compiled here again, through a link. The product
        // brings the C module that they import.
        .target(name: "CoreCopy", dependencies: [.product(name: "DirectHTTP", package: "swift-direct-http")]),
        .executableTarget(name: "core-bench", dependencies: ["CoreCopy"]),
    ]
)
