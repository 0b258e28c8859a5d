// swift-tools-version: 6.2
import PackageDescription

let settings: [SwiftSetting] = [
    // Async calls stay on their caller's executor, so a task that runs on a loop never leaves it.
    .enableUpcomingFeature("NonisolatedNonsendingByDefault"),
    .enableUpcomingFeature("ExistentialAny"),
    // Debug builds, and so the tests, check exclusive access at run time. Release builds do not pay for it.
    .unsafeFlags(["-enforce-exclusivity=unchecked"], .when(configuration: .release)),
]

let package = Package(
    name: "swift-direct-http",
    products: [
        .library(name: "DirectHTTP", targets: ["DirectHTTP"]),
        .library(name: "DirectHTTPResolvers", targets: ["DirectHTTPResolvers"]),
        .library(name: "DirectHTTPURLSession", targets: ["DirectHTTPURLSession"]),
        .executable(name: "dhttp", targets: ["dhttp"]),
    ],
    traits: [
        .default(enabledTraits: ["PublicSuffix"]),
        .trait(name: "Brotli", description: "Decode br bodies. Needs libbrotli-dev."),
        .trait(name: "Zstd", description: "Decode zstd bodies. Needs libzstd-dev."),
        .trait(name: "ISAL", description: "Decode gzip with SIMD. Needs libisal-dev."),
        .trait(name: "PublicSuffix", description: "Share cookies within a site. Needs libpsl-dev."),
        .trait(name: "IDNA", description: "Accept international host names. Needs libidn2-dev."),
        .trait(name: "ECH", description: "Encrypt the ClientHello. Needs OpenSSL 4."),
        .trait(name: "HTTP3", description: "Speak HTTP/3. Needs ngtcp2 1.22 with its OpenSSL helper, and nghttp3."),
    ],
    targets: [
        .systemLibrary(name: "CDirectSystem"),
        .systemLibrary(name: "CDirectOpenSSL"),
        .systemLibrary(name: "CDirectNGHTTP2"),
        .systemLibrary(name: "CDirectQUIC"),
        .systemLibrary(name: "CDirectZlib"),
        .systemLibrary(name: "CDirectBrotli"),
        .systemLibrary(name: "CDirectZstd"),
        .systemLibrary(name: "CDirectISAL"),
        .systemLibrary(name: "CDirectIDN2"),
        .systemLibrary(name: "CDirectPSL"),
        .systemLibrary(name: "CDirectCSV"),

        .target(name: "DirectHTTPFoundation"),
        .target(
            name: "DirectHTTPCore", dependencies: ["CDirectSystem", "DirectHTTPFoundation"], swiftSettings: settings),
        .target(
            name: "DirectHTTPTransport",
            dependencies: [
                "DirectHTTPCore", "CDirectSystem", "CDirectOpenSSL", "CDirectNGHTTP2", "CDirectZlib",
                .target(name: "CDirectBrotli", condition: .when(traits: ["Brotli"])),
                .target(name: "CDirectZstd", condition: .when(traits: ["Zstd"])),
                .target(name: "CDirectISAL", condition: .when(traits: ["ISAL"])),
                .target(name: "CDirectPSL", condition: .when(traits: ["PublicSuffix"])),
                .target(name: "CDirectQUIC", condition: .when(traits: ["HTTP3"])),
                .target(name: "CDirectIDN2", condition: .when(traits: ["IDNA"])),
            ],
            swiftSettings: settings),
        .target(name: "DirectHTTP", dependencies: ["DirectHTTPCore", "DirectHTTPTransport"], swiftSettings: settings),
        .target(name: "DirectHTTPResolvers", dependencies: ["DirectHTTP"], swiftSettings: settings),
        .target(name: "DirectHTTPURLSession", dependencies: ["DirectHTTP"], swiftSettings: settings),
        .executableTarget(
            name: "dhttp", dependencies: ["DirectHTTP", "DirectHTTPResolvers", "CDirectCSV"],
            swiftSettings: settings),

        .testTarget(
            name: "DirectHTTPTests",
            dependencies: [
                "DirectHTTP", "DirectHTTPResolvers", "DirectHTTPURLSession", "dhttp", "CDirectOpenSSL",
                "CDirectNGHTTP2", "CDirectZlib",
            ], path: "Tests",
            exclude: ["Fixtures", "Portable"], swiftSettings: settings),
    ]
)
