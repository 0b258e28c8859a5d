// swift-tools-version: 6.3
import PackageDescription

let client: Target.Dependency = .product(name: "DirectHTTP", package: "swift-direct-http")
let resolvers: Target.Dependency = .product(name: "DirectHTTPResolvers", package: "swift-direct-http")

let package = Package(
    name: "examples",
    platforms: [.macOS(.v15)],
    dependencies: [.package(name: "swift-direct-http", path: "../..")],
    targets: [
        .executableTarget(name: "api-client", dependencies: [client, resolvers]),
        .executableTarget(name: "gateway", dependencies: [client]),
        .executableTarget(name: "health-check", dependencies: [client, resolvers]),
        .executableTarget(name: "relay", dependencies: [client, resolvers]),
        .executableTarget(name: "etcd-watch", dependencies: [client]),
        .executableTarget(name: "s3-copy", dependencies: [client, "CHMAC"]),
        .systemLibrary(name: "CHMAC"),
        .target(name: "SignedAPI", dependencies: [client, "CHMAC"]),
        .testTarget(name: "SignedAPITests", dependencies: ["SignedAPI"]),
    ]
)
