import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct TrustInputTests {
    typealias Reader = @Sendable (String) throws -> Any

    static let readers: [String: Reader] = [
        "anchors": { try TrustAnchors(file: $0) }, "key pin": { try Pin(publicKeyFile: $0) },
        "certificate pin": { try Pin(certificateFile: $0) }, "CRL": { try RevocationList(file: $0) },
        "logs": { try TransparencyLogs(file: $0) }, "identity": { try ClientIdentity(certificateFile: $0) },
        "PKCS#12": { try ClientIdentity(pkcs12File: $0) },
    ]

    let scratch = try! Scratch()
    let root = TestCertificate.root
    let user = TestCertificate.user("Ann")

    func expectRefusal(
        of path: String, saying words: String, sourceLocation: SourceLocation = #_sourceLocation, by read: Reader
    ) {
        let error = #expect(throws: DirectError.self, sourceLocation: sourceLocation) { try read(path) }
        let reason = error?.reason ?? ""
        #expect(reason.contains(path), sourceLocation: sourceLocation)
        #expect(reason.contains(words), sourceLocation: sourceLocation)
        #expect([.invalidTrustInput, .invalidIdentity].contains(error?.code), sourceLocation: sourceLocation)
    }

    @Test(arguments: readers.keys.sorted()) func anUnusableFileIsNamedWithTheCause(kind: String) throws {
        let read = try #require(Self.readers[kind])
        expectRefusal(of: scratch["absent"], saying: "No such file", by: read)
        expectRefusal(of: scratch.path, saying: "directory", by: read)
        expectRefusal(of: try scratch.write("blank", " \r\n"), saying: "is empty", by: read)
        let cause = kind == "logs" ? "not JSON" : kind == "PKCS#12" ? "not PKCS#12" : "in PEM or DER form"
        expectRefusal(of: try scratch.write("noise", noise(500)), saying: cause, by: read)
    }

    @Test func aMistypedOrDamagedFileSaysWhatItHolds() throws {
        let rows: [(String, [UInt8], String)] = [
            ("anchors", user.keyPEM.bytes, "PRIVATE KEY but no certificate"),
            ("key pin", root.crl(), "X509 CRL but no public key"),
            ("CRL", root.pem.bytes, "CERTIFICATE but no CRL"),
            ("identity", user.pem.bytes, "no private key"),
            ("identity", (user.pem + root.keyPEM).bytes, "no certificate for the key"),
            ("identity", user.pem.bytes + user.encryptedKey(password: "x"), "no password was given"),
            ("PKCS#12", user.pkcs12Archive(password: "x"), "no password was given"),
            ("anchors", (root.pem + user.pem.dropLast(40)).bytes, "cut short"),
            (
                "anchors", (root.pem + user.pem.replacing("\nMII", with: "\nAAA")).bytes,
                "certificate 2 cannot be decoded"
            ),
            ("anchors", root.der + user.der.dropLast(), "certificate 2 cannot be decoded"),
            ("anchors", (root.pem + user.pem.dropFirst()).bytes, "malformed BEGIN or END line"),
            ("anchors", user.pkcs12Archive(password: ""), "is a PKCS#12 archive"),
            ("anchors", user.pkcs7Bundle(isSigned: true).asPEM("PKCS7"), "certificate 1 cannot be decoded"),
            ("anchors", "\n<!DOCTYPE html><p>Sign in".bytes, "is a web page"),
            ("anchors", root.pem.bytes.base64.bytes, "in PEM or DER form"),
            ("certificate pin", root.pkcs7Bundle(with: [user]).asPEM("PKCS7"), "PKCS7 but no certificate"),
            ("logs", #"{"logs": []}"#.bytes, "operators is missing"),
            ("logs", #"{"operators": []}"#.bytes, "lists no log"),
            ("logs", #"{"operators": [{"name": "x", "logs": [{"key": ""}]}]}"#.bytes, "logs.0.log_id is missing"),
            ("logs", TestLog.listJSON([TestLog("x")]).replacing("\"MF", with: "\"AA").bytes, "key for the log \"x\""),
            (
                "logs", TestLog.listJSON([TestLog("x")]).replacing("_id\": \"", with: "_id\": \"AAAA").bytes,
                "not the hash"
            ),
        ]
        for (kind, bytes, words) in rows {
            expectRefusal(of: try scratch.write("input", bytes), saying: words, by: try #require(Self.readers[kind]))
        }
    }

    @Test func aWrongPasswordIsNamedButNotShown() throws {
        let pem = try scratch.write("ann.pem", user.pem.bytes + user.encryptedKey(password: "right"))
        let archive = try scratch.write("ann.p12", user.pkcs12Archive(password: "right"))
        let errors = [
            #expect(throws: DirectError.self) { try ClientIdentity(certificateFile: pem, password: "guess") },
            #expect(throws: DirectError.self) { try ClientIdentity(pkcs12File: archive, password: "guess") },
        ]
        for text in errors.map({ $0?.description ?? "" }) {
            #expect(text.contains("cannot be decrypted"))
            #expect(!text.contains("guess"))
        }
    }

    @Test func aBundleIsReadInItsUsualForms() throws {
        let bundle = root.pem + user.pem
        let forms: [[UInt8]] = [
            root.der + user.der, bundle.replacing("\n", with: "\r\n").bytes, ("\u{FEFF}" + bundle).bytes,
            ("\u{FEFF}" + root.pem + "\u{FEFF}" + user.pem).bytes, String(bundle.dropLast()).bytes, bundle.bytes + [0],
            bundle.replacing("\n", with: " \n").bytes,
            "Begin of our roots\n\(root.pem)# Ann\n# -----\n\(user.pem)\(user.keyPEM)".bytes,
        ]
        for form in forms { #expect(try TrustAnchors(bytes: form) == root.anchors.adding(user.anchors)) }
    }

    @Test func mangledPEMIsRefusedAloneOrBesideAGoodBlock() throws {
        let forms: [[UInt8]] = [
            [0xFF, 0xFE] + user.pem.bytes.flatMap { [$0, 0] } + [10], user.pem.replacing("\n", with: " ").bytes + [10],
            ("  " + user.pem.replacing("\n", with: "\n  ") + "\n").bytes,
            user.pem.replacing("\n", with: #"\n"#).bytes + [10],
            user.pem.replacing("\n", with: "\r").bytes + [10], user.pem.replacing("BEGIN", with: "begin").bytes,
            user.pem.replacing("-----END CERTIFICATE-----", with: "").bytes,
            String(user.pem.dropLast()).bytes + user.pem.bytes,
        ]
        for form in forms.flatMap({ [$0, root.pem.bytes + $0, $0 + root.pem.bytes] }) + [user.der.base64.bytes] {
            let error = #expect(throws: DirectError.self, "\(form.text)") { try TrustAnchors(bytes: form) }
            #expect(error?.code == .invalidTrustInput)
            #expect(error?.description.contains("PEM must be ASCII or UTF-8") == true)
        }
    }

    @Test func aKeyIsReadFromPEMOrDERWithOrWithoutEncryption() throws {
        func der(_ pem: String) throws -> [UInt8] {
            Array(try #require(Data(base64Encoded: pem.split(separator: "\n").dropFirst().dropLast().joined())))
        }
        let encrypted = user.encryptedKey(password: "x").text
        let pem = ["\u{FEFF}" + user.keyPEM.replacing("\n", with: "\r\n"), root.pem + "Ann's key\n" + encrypted]
        for key in try pem.map(\.bytes) + [der(user.keyPEM), der(encrypted)] {
            #expect(try ClientIdentity(certificate: user.der, key: key, password: "x") == user.asIdentity)
        }
        let error = #expect(throws: DirectError.self) { try ClientIdentity(certificate: user.der, key: der(encrypted)) }
        #expect(error?.reason.contains("no password was given") == true)
    }

    @Test func aPKCS7BundleGivesAllItsCertificates() throws {
        let der = root.pkcs7Bundle(with: [user])
        let labelled = ["PKCS7", "CERTIFICATE", "PKCS #7 SIGNED DATA"].map(der.asPEM)
        for form in [der] + labelled {
            #expect(try TrustAnchors(bytes: form) == root.anchors.adding(user.anchors))
        }
        #expect(try ClientIdentity(certificate: user.pkcs7Bundle(), key: user.keyPEM.bytes) == user.asIdentity)
    }

    @Test func anIdentityIsKnownByItsContentsNotItsName() throws {
        let archive = user.pkcs12Archive(password: "x")
        for form in [archive, (user.pem + user.keyPEM).bytes] {
            let path = try scratch.write("ann.pfx", form)
            #expect(try ClientIdentity(certificateFile: path, password: "x") == user.asIdentity)
        }
    }

    @Test func aCertificateThatIsCommentedOutIsNotTrusted() throws {
        for disabled in ["#" + user.pem, "# " + user.pem.replacing("\n", with: "\n# ") + "\n"] {
            #expect(try TrustAnchors(bytes: (disabled + root.pem + disabled).bytes) == root.anchors)
        }
    }

    @Test func aFolderGivesItsCertificatesAndMustHaveSome() throws {
        try scratch.write("notes.txt", "not a certificate")
        mkfifo(scratch["pipe"], 0o600)
        expectRefusal(of: scratch.path, saying: "holds no certificate") { try TrustAnchors(directory: $0) }
        expectRefusal(of: scratch["absent"], saying: "No such file") { try TrustAnchors(directory: $0) }
        symlink(try scratch.write("root.cer", root.der), scratch["0123abcd.0"])
        #expect(try TrustAnchors(directory: scratch.path) == root.anchors)
    }

    @Test func aKeyPinIsReadFromAKeyOrACertificate() throws {
        for form in [user.publicKeyPEM.bytes, user.publicKeyDER, user.pem.bytes, user.der] {
            #expect(try Pin(publicKeyFile: scratch.write("key", form)) == Pin(user.keyPinText))
        }
    }
}
