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

    var warnings: [String] {
        policy.dangerouslySkipsVerification
            ? ["-k accepts any certificate, so anyone on the path can read and change this traffic."] : []
    }

    /// Nil for the system's.
    private func anchors() throws -> TrustAnchors? {
        // An unset shell variable must not turn "only these" into the system's roots.
        guard anchorFolders?.allSatisfy({ $0 == ":" }) != true else { throw Failure.usage("--capath names no folder.") }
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
        configuration.options.identity = try identity()
        if let path = environment("SSLKEYLOGFILE") {
            let log = try Output.secretLog(path)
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
        let (path, password) = Self.pathAndPassword(in: certificate)
        return isPKCS12
            ? try ClientIdentity(pkcs12File: path, password: password)
            : try ClientIdentity(certificateFile: path, keyFile: keyFile, password: password)
    }

    private static func failing<Value>(withExitCode code: Int32, _ make: () throws -> Value) throws(Failure) -> Value {
        do { return try make() } catch { throw Failure(exitCode: code, Failure(error).message) }
    }
}

extension Flag.Group {
    static let trust = Self(
        title: "Trust",
        flags: [
            Flag("cacert", value: "FILE", "Trust only these certificates (PEM, DER or PKCS#7)") {
                $0.trust.anchorFile = $1
            },
            Flag("capath", value: "DIR[:DIR]", "Trust only the certificates in these folders") {
                $0.trust.anchorFolders = $1
            },
            Flag("pinnedpubkey", value: "sha256//HASH[;...]|FILE", "Require one of these keys in the verified chain") {
                $0.trust.pins = $1
            },
            Flag("cert", "E", value: "FILE[:PASSWORD]", "Present this client certificate") {
                $0.trust.certificate = $1
            },
            Flag("key", value: "FILE", "Its private key, if that is in a file of its own") { $0.trust.keyFile = $1 },
            Flag(
                "cert-type", oneOf: ["PEM", "DER", "P12"], "The form of the --cert file, which its contents also tell"
            ) {
                $0.trust.isPKCS12 = $1 == "P12"
            },
            Flag("crlfile", value: "FILE", "Check against these revocation lists") { $0.trust.revocationFile = $1 },
            Flag("cert-status", nil, "Require a good stapled OCSP response") { $0.trust.policy.stapling = .required },
            Flag("ct-logs", value: "FILE", "Require transparency against this v3 log list") { $0.trust.logFile = $1 },
            Flag("tlsv1.2", nil, "Use TLS 1.2 or later (the default)") { $0.trust.policy.minimumTLSVersion = .tls12 },
            Flag("tlsv1.3", nil, "Use TLS 1.3") { $0.trust.policy.minimumTLSVersion = .tls13 },
            Flag("legacy-tls", nil, "For the URLs' hosts, allow TLS 1.0, RSA key exchange and no RFC 5746") {
                $0.trust.allowsLegacyTLS = true
            },
            Flag("sni", value: "NAME", "Send this name as SNI") {
                $0.configuration.options.serverName = ServerName($1)
            },
            Flag("no-sni", nil, "Send no SNI") { $0.configuration.options.serverName = .omitted },
            Flag("verify-name", value: "NAME", "Check the certificate against this name") {
                $0.configuration.options.verifiedName = $1
            },
            Flag("no-close-notify", nil, "Accept a body of unknown length whose end TLS does not confirm") {
                $0.configuration.options.requiresCloseNotify = false
            },
            Flag("insecure", "k", "Accept any certificate (dangerous)") {
                $0.trust.policy.dangerouslySkipsVerification = true
            },
        ])
}
