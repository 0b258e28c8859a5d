import DirectHTTP
import DirectHTTPFoundation

/// `-w`: curl's variables, with curl's spelling of their values.
struct WriteOut {
    private static let longestName = 256
    private static let escapes = Dictionary(
        uniqueKeysWithValues: zip(["\\n", "\\r", "\\t", "\\\\", "%%"].map { Array($0.utf8) }, "\n\r\t\\%".utf8))

    private let summary: TransferSummary

    init(_ summary: TransferSummary) { self.summary = summary }

    static var names: [String] { WriteOut(TransferSummary()).variables.keys.sorted() + ["header_json"] }

    func write(_ format: String) throws {
        var rest = format.rawBytes[...]
        var output = Output.standard
        var text: [UInt8] = []
        while let first = rest.first {
            if first.isOne(of: "%\\"), let escaped = Self.escapes[Array(rest.prefix(2))] {
                text.append(escaped)
                rest = rest.dropFirst(2)
            } else if let name = Self.take("%header{", from: &rest) {
                let value = summary.head?.headerFields.rawValues(name).first ?? []
                text +=
                    (output.isTerminal ? String(decoding: value, as: UTF8.self) : String(rawBytes: value)).printable
                    .rawBytes
            } else if let name = Self.take("%{", from: &rest) {
                guard name != "onerror" || summary.failure != nil else { break }
                if let next = ["stdout": Output.standard, "stderr": Output.error][name] {
                    try output.write(text)
                    text = []
                    output = next
                } else if name != "onerror" {
                    try output.write(text + value(of: name))
                    text = []
                }
            } else {
                text.append(rest.removeFirst())
            }
        }
        try output.write(text)
    }

    private static func take(_ opening: String, from text: inout ArraySlice<UInt8>) -> String? {
        guard text.starts(with: opening.utf8), let end = text.prefix(longestName).firstIndex(of: UInt8(ascii: "}"))
        else { return nil }
        defer { text = text[(end + 1)...] }
        return String(rawBytes: text[..<end].dropFirst(opening.count))
    }

    private func value(of name: String) throws -> [UInt8] {
        guard name != "json" else { return Array(try JSONObject(variables).jsonText().utf8) }
        guard name != "header_json" else { return Array(try headerJSON().utf8) }
        guard let value = variables[name] else {
            Terminal.warn("--write-out has no variable \(name).")
            return []
        }
        let text: String
        switch value {
        case let number as Int:
            text = number == 0 && ["http_code", "response_code", "http_connect"].contains(name) ? "000" : "\(number)"
        case let seconds as Double: text = seconds.fixed(6)
        case let path as String where name == "filename_effective": return path.rawBytes
        case let lines as String where name == "certs": text = lines
        default: text = (value as? String)?.printable ?? ""
        }
        return Array(text.utf8)
    }

    private var variables: [String: any Encodable] {
        Dictionary(uniqueKeysWithValues: responseVariables + connectionVariables + sizeVariables + timeVariables)
    }

    private var responseVariables: [(String, any Encodable)] {
        let head = summary.head
        let location = head.flatMap { head in
            head.status.code / 100 == 3
                ? head.headerFields.rawValues("location").first.flatMap {
                    try? DirectURL(String(rawBytes: $0), relativeTo: head.url)
                } : nil
        }
        let url = summary.failure == nil ? head?.url : summary.lastRequest?.url ?? summary.url
        return [
            ("http_code", Int(head?.status.code ?? 0)), ("response_code", Int(head?.status.code ?? 0)),
            (
                "http_version",
                head.map { $0.version == .http11 ? "1.1" : "\($0.version.major)" } ?? "0"
            ),
            ("content_type", head?.headerFields["content-type"]),
            ("num_headers", head?.headerFields.count ?? 0),
            ("num_redirects", head?.redirects.count ?? 0), ("redirect_url", location?.withoutCredentials),
            ("url", summary.url?.withoutCredentials), ("url_effective", url?.withoutCredentials),
            ("urlnum", summary.number),
            ("scheme", url?.scheme), ("method", summary.lastRequest?.method.rawValue),
            ("filename_effective", summary.outputPath), ("exitcode", Int(summary.failure?.exitCode ?? 0)),
            ("cache", summary.metrics?.cacheStatus?.description),
            ("num_retries", summary.metrics?.retryCount ?? 0), ("errormsg", summary.failure?.message),
        ]
    }

    private var connectionVariables: [(String, any Encodable)] {
        let connection = summary.metrics?.connection
        return [
            ("remote_ip", connection?.remote.address.description ?? ""),
            ("remote_port", Int(connection?.remote.port ?? 0)),
            ("local_ip", connection?.local?.address.description ?? ""),
            ("local_port", Int(connection?.local?.port ?? 0)),
            (
                "num_connects",
                summary.hops.count { $0.metrics.connection != nil && !$0.metrics.isConnectionReused }
            ),
            ("num_certs", certificates.count), ("certs", certificates.map(Self.text).joined()),
            ("ssl_verify_result", verifyResult),
            ("http_connect", connection?.tunnelStatus ?? summary.error?.tunnelStatus ?? 0),
        ]
    }

    private var certificates: [PeerCertificate] { summary.metrics?.connection?.tls?.certificates ?? [] }

    /// OpenSSL's number for the fault. Where it has none, or nothing was verified, it is 1.
    private var verifyResult: Int {
        let numbers: [DirectError.Code: Int] = [
            .certificateNotYetValid: 9, .certificateExpired: 10, .certificateSelfSigned: 18,
            .certificateUnknownRoot: 20,
            .certificateMissingIntermediate: 20, .certificateRevoked: 23,
        ]
        if let error = summary.error, error.phase == .tls {
            let wasSentRoot = error.certificates.last.map { $0.subject == $0.issuer } ?? false
            return error.code == .certificateUnknownRoot && wasSentRoot ? 19 : numbers[error.code] ?? 1
        }
        return summary.isVerified || certificates.isEmpty ? 0 : 1
    }

    private static func text(of certificate: PeerCertificate) -> String {
        let facts = [
            "Subject:\(certificate.subject)", "Issuer:\(certificate.issuer)",
            "Serial Number:\(certificate.serialNumber)",
            "Start date:\(certificate.notBefore)", "Expire date:\(certificate.notAfter)",
        ]
        let pem = Data(certificate.der).base64EncodedString(options: [.lineLength64Characters, .endLineWithLineFeed])
        return facts.map { $0.printable + "\n" }.joined()
            + "-----BEGIN CERTIFICATE-----\n\(pem)\n-----END CERTIFICATE-----\n"
    }

    /// In the order of the head, and with curl's line breaks.
    private func headerJSON() throws -> String {
        let headers = (summary.head?.headerFields ?? [:]).map { (name: $0.name.asciiLowercased, value: $0.value) }
        var values = Dictionary(grouping: headers, by: \.name)
        let members = try headers.compactMap { header in
            try values.removeValue(forKey: header.name).map {
                try "\(header.name.jsonText()):\($0.map(\.value).jsonText())"
            }
        }
        return "{" + members.joined(separator: ",\n") + "\n}"
    }

    private var sizeVariables: [(String, any Encodable)] {
        let received = summary.metrics?.bodyBytesReceived ?? 0
        let sent = summary.metrics?.bodyBytesSent ?? 0
        let seconds = max(1e-6, summary.metrics?.totalTime.seconds ?? 0)
        let headSizes = summary.hops.map {
            $0.head.headerFields.lines.reduce($0.head.statusLine.utf8.count + 4) { $0 + $1.count + 2 }
        }
        return [
            ("size_download", received), ("size_upload", sent),
            ("size_header", headSizes.reduce(0, +)),
            (
                "size_request",
                summary.hops.dropLast().reduce(summary.metrics?.bytesSent ?? 0) { $0 + $1.metrics.bytesSent }
            ),
            ("speed_download", Int(Double(received) / seconds)),
            ("speed_upload", Int(Double(sent) / seconds)),
        ]
    }

    private var timeVariables: [(String, any Encodable)] {
        let phases = Phases(summary)
        let connection = summary.metrics?.connection
        let times: [(String, Duration)] = [
            ("redirect", phases.redirects), ("namelookup", phases.resolve),
            ("connect", connection == nil ? .zero : phases.connect),
            ("appconnect", connection?.tls == nil ? .zero : phases.tls),
            ("pretransfer", connection == nil ? .zero : phases.tls),
            ("starttransfer", summary.metrics?.firstByteTime == nil ? .zero : phases.firstByte),
            ("total", phases.total),
        ]
        return times.map { ("time_" + $0, $1.roundedSeconds) }
    }
}
