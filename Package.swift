// swift-tools-version: 6.3
import PackageDescription

let settings: [SwiftSetting] = [
    // Async calls stay on their caller's executor, so a task that runs on a loop never leaves it.
    .enableUpcomingFeature("NonisolatedNonsendingByDefault"),
    .enableUpcomingFeature("ExistentialAny"),
    // Debug builds, and so the tests, check exclusive access at run time. Release builds do not pay for it.
    .unsafeFlags(["-enforce-exclusivity=unchecked"], .when(configuration: .release)),
]

/// Linux has the libraries on its default paths, where pkg-config's flags would only hide a newer OpenSSL.
func library(_ name: String, pkgConfig: String, brew: String...) -> Target {
    #if os(macOS)
        .systemLibrary(name: name, pkgConfig: pkgConfig, providers: [.brew(brew)])
    #else
        .systemLibrary(name: name)
    #endif
}

let package = Package(
    name: "swift-direct-http",
    platforms: [.macOS(.v15), .iOS(.v18)],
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
        library("CDirectOpenSSL", pkgConfig: "openssl", brew: "openssl@3"),
        library("CDirectNGHTTP2", pkgConfig: "libnghttp2", brew: "libnghttp2"),
        library(
            "CDirectQUIC", pkgConfig: "libngtcp2_crypto_ossl libngtcp2 libnghttp3", brew: "libngtcp2", "libnghttp3"),
        .systemLibrary(name: "CDirectZlib"),
        library("CDirectBrotli", pkgConfig: "libbrotlidec", brew: "brotli"),
        library("CDirectZstd", pkgConfig: "libzstd", brew: "zstd"),
        library("CDirectISAL", pkgConfig: "libisal", brew: "isa-l"),
        library("CDirectIDN2", pkgConfig: "libidn2", brew: "libidn2"),
        library("CDirectPSL", pkgConfig: "libpsl", brew: "libpsl"),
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
            swiftSettings: settings, linkerSettings: [.linkedLibrary("iconv", .when(platforms: [.macOS, .iOS]))]),
        .target(name: "DirectHTTP", dependencies: ["DirectHTTPCore", "DirectHTTPTransport"], swiftSettings: settings),
        .target(name: "DirectHTTPResolvers", dependencies: ["DirectHTTP"], swiftSettings: settings),
        .target(name: "DirectHTTPURLSession", dependencies: ["DirectHTTP"], swiftSettings: settings),
        .executableTarget(
            name: "dhttp", dependencies: ["DirectHTTP", "DirectHTTPResolvers", "CDirectCSV"],
            swiftSettings: settings),

        .executableTarget(
            name: "autobahn-client", dependencies: ["DirectHTTP"], path: "IntegrationTests/Autobahn/Client",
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
