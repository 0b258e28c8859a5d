import DirectHTTP

struct TrustArguments: Sendable {
    var policy = TrustPolicy()
    var anchorFile: String?
    var anchorFolders: String?
    var pins: String?
    var certificate: String?
    var keyFile: String?
    var isPKCS12 = false
    var allowsLegacyTLS = false
    var revocationFile: String?
    var logFile: String?
    var keyPassword: String?
    var maximumVersion: TrustPolicy.TLSVersion?
    var serverName: ServerName?
    var verifiedName: String?
    var requiresCloseNotify = true

    var certificateFile: String? { certificate.map { Self.pathAndPassword(in: $0).path } }

    var warnings: [String] {
        policy.dangerouslySkipsVerification
            ? ["-k accepts any certificate, so anyone on the path can read and change this traffic."] : []
    }

    /// Nil for the system's.
    private func anchors() throws -> TrustAnchors? {
        // An unset shell variable must not turn "only these" into the system's roots.
        guard anchorFolders?.allSatisfy({ $0 == ":" }) != true else { throw Failure.usage("--capath names no folder.") }
        let anchorFile = anchorFile ?? (anchorFolders == nil ? environment("CURL_CA_BUNDLE") : nil)
        let all =
            try (anchorFile.map { [try TrustAnchors(file: $0)] } ?? [])
            + (anchorFolders ?? "").split(separator: ":").map { try TrustAnchors(directory: String($0)) }
        return all.first.map { first in all.dropFirst().reduce(first) { $0.adding($1) } }
    }

    func apply(to configuration: inout DirectClient.Configuration, for urls: [DirectURL]) throws {
        for url in urls where allowsLegacyTLS {
            try configuration.trust.allow([.oldTLSVersions, .noForwardSecrecy, .noSecureRenegotiation], for: url.host)
        }
        var policy = policy
        policy.anchors = try anchors()
        if let pins { policy.pins = [try Self.failing(withExitCode: 90) { try PinSet(Self.pins(from: pins)) }] }
        if let revocationFile {
            policy.revocationLists = [try Self.failing(withExitCode: 82) { try RevocationList(file: revocationFile) }]
        }
        if let logFile { policy.transparency = [TransparencyRequirement(logs: try TransparencyLogs(file: logFile))] }
        configuration.trust.defaultPolicy = policy
        guard policy.minimumTLSVersion <= maximumVersion ?? .tls13 else {
            throw Failure.usage("--tls-max is below --tlsv1.3.")
        }
        configuration.options.identity = try identity()
        configuration.options.maximumTLSVersion = maximumVersion
        configuration.options.serverName = serverName
        configuration.options.verifiedName = verifiedName
        configuration.options.requiresCloseNotify = requiresCloseNotify
        if let path = environment("SSLKEYLOGFILE") {
            let log = try Output.inPlace(path, appends: true, mode: 0o600)
            configuration.connections.keyLog = { try? log.write($0 + "\n") }
        }
    }

    private static func pins(from text: String) throws -> [Pin] {
        guard text.trimmed.lowercased().hasPrefix("sha256/") else { return [try Pin(publicKeyFile: text)] }
        return try text.trimmed.split(separator: ";").map { try Pin(String($0)) }
    }

    /// As in curl, a password follows the first colon that no backslash escapes, and is itself taken as it is.
    private static func pathAndPassword(in text: String) -> (path: String, password: String?) {
        var path = ""
        var rest = text.unicodeScalars[...]
        while let next = rest.popFirst() {
            guard next != ":" else { return (path, String(rest)) }
            let isEscape = next == "\\" && (rest.first == ":" || rest.first == "\\")
            path.unicodeScalars.append(isEscape ? rest.removeFirst() : next)
        }
        return (path, nil)
    }

    private func identity() throws -> ClientIdentity? {
        guard let certificate else {
            guard keyFile == nil else { throw Failure.usage("--key needs --cert.") }
            return nil
        }
        let (path, attached) = Self.pathAndPassword(in: certificate)
        let password = keyPassword ?? attached
        return isPKCS12
            ? try ClientIdentity(pkcs12File: path, password: password)
            : try ClientIdentity(certificateFile: path, keyFile: keyFile, password: password)
    }

    private static func failing<Value>(withExitCode code: Int32, _ make: () throws -> Value) throws(Failure) -> Value {
        do { return try make() } catch { throw Failure(exitCode: code, Failure(error).message) }
    }
}

extension FlagGroup {
    static let trust = Self(
        "Trust", \.trust,
        [
            .value("cacert", as: "FILE", "Trust only these certificates (PEM, DER or PKCS#7)") { $0.anchorFile = $1 },
            .value("capath", as: "DIR[:DIR]", "Trust only the certificates in these folders") { $0.anchorFolders = $1 },
            .value("pinnedpubkey", as: "sha256//HASH[;...]|FILE", "Require one of these keys in the verified chain") {
                $0.pins = $1
            },
            .value("cert", "E", as: "FILE[:PASSWORD]", "Present this client certificate") { $0.certificate = $1 },
            .value("key", as: "FILE", "Its private key, if that is in a file of its own") { $0.keyFile = $1 },
            .value("pass", as: "PASSWORD", "The private key's password") { $0.keyPassword = $1 },
            .choice(
                "cert-type", of: ["PEM", "DER", "P12"], "The form of the --cert file, which its contents also tell"
            ) {
                $0.isPKCS12 = $1 == "P12"
            },
            .choice("key-type", of: ["PEM", "DER"], "The form of the --key file, which its contents also tell") {
                _, _ in
            },
            .value("crlfile", as: "FILE", "Check against these revocation lists") { $0.revocationFile = $1 },
            .toggle("cert-status", nil, "Require a good stapled OCSP response") {
                $0.policy.stapling = $1 ? .required : TrustPolicy().stapling
            },
            .value("ct-logs", as: "FILE", "Require transparency against this v3 log list") { $0.logFile = $1 },
            .plain("tlsv1.2", nil, "Use TLS 1.2 or later (the default)") { $0.policy.minimumTLSVersion = .tls12 }
                .also("tlsv1", "tlsv1.0", "tlsv1.1"),
            .plain("tlsv1.3", nil, "Use TLS 1.3") { $0.policy.minimumTLSVersion = .tls13 },
            .choice("tls-max", of: ["1.2", "1.3", "default"], "Use no later version of TLS") {
                $0.maximumVersion = $1 == "1.2" ? .tls12 : nil
            },
            .toggle("legacy-tls", nil, "For the URLs' hosts, allow TLS 1.0, RSA key exchange and no RFC 5746") {
                $0.allowsLegacyTLS = $1
            },
            .value(
                "ech", as: "MODE", suggesting: ["false", "grease", "true", "hard"],
                "Hide the name: false, grease, true, hard or ecl:BASE64"
            ) {
                let modes: [String: ECHPolicy] = [
                    "false": .off, "grease": .grease, "true": .preferred, "hard": .required,
                ]
                guard let policy = try $1.hasPrefix("ecl:") ? .required(configs: String($1.dropFirst(4))) : modes[$1]
                else {
                    throw BadValue(expected: "false, grease, true, hard or ecl:BASE64")
                }
                try policy.check()
                // As in curl, `--ech hard` may follow the configs.
                if $0.policy.ech?.config == nil || !policy.needsRecord { $0.policy.ech = policy }
            },
            .choice("post-quantum", of: ["required", "off"], "Whether the key exchange is X25519MLKEM768") {
                $0.policy.postQuantum = $1 == "off" ? .off : .required
            },
            .value("sni", as: "NAME", "Send this name as SNI") { $0.serverName = ServerName($1) },
            .plain("no-sni", nil, "Send no SNI") { $0.serverName = .omitted },
            .value("verify-name", as: "NAME", "Check the certificate against this name") { $0.verifiedName = $1 },
            .toggle("no-close-notify", nil, "Accept a body of unknown length whose end TLS does not confirm") {
                $0.requiresCloseNotify = !$1
            },
            .toggle("insecure", "k", "Accept any certificate (dangerous)") {
                $0.policy.dangerouslySkipsVerification = $1
            },
        ])
}
