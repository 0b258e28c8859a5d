// swift-tools-version: 6.3
import PackageDescription

// A package of its own, so that the soak sees what a consumer sees and adds nothing to a consumer's build.
let package = Package(
    name: "soak",
    dependencies: [
        .package(
            name: "swift-direct-http", path: "../..",
            traits: ["Brotli", "Zstd", "ISAL", "PublicSuffix", "IDNA", "HTTP3"])
    ],
    targets: [
        .systemLibrary(name: "CMalloc"),
        .target(name: "Dice"),
        .executableTarget(name: "relay", dependencies: ["Dice"]),
        .executableTarget(
            name: "soak",
            dependencies: ["CMalloc", "Dice", .product(name: "DirectHTTP", package: "swift-direct-http")],
            swiftSettings: [.enableUpcomingFeature("NonisolatedNonsendingByDefault")]),
    ]
)
