import DirectHTTP

/// What the transfers of one part of the command line share.
struct TransferGroup: Sendable {
    let arguments: Arguments
    let client: DirectClient
    let maker: RequestMaker
    let heads: HeadSink?
    let writeOutFormat: String?

    init(_ arguments: Arguments, jar: CookieJar) async throws {
        let output = arguments.output
        self.arguments = arguments
        maker = try RequestMaker(arguments)
        let urls = arguments.url.operands.compactMap { try? DirectURL(arguments.url.typed($0)) }
        var configuration = try await arguments.makeConfiguration(for: urls, sharing: jar)
        if arguments.global.isParallel { configuration.connections.maxPerOrigin = arguments.global.maxParallel }
        client = DirectClient(configuration: configuration)
        let formatFile = try output.writeOut?.fileName.map { try Input($0).text(limit: Input.smallLimit) }
        writeOutFormat = formatFile.map { String(rawBytes: $0.filter { !$0.isOne(of: "\r\n") }) } ?? output.writeOut
        for case let path? in [output.headFile, output.etagFile] where output.createsFolders {
            Output.makeFolders(for: path)
        }
        heads = try output.headFile.map(HeadSink.init)
    }

    func finish() async throws(Failure) {
        await client.finishRefreshing()
        await client.shutdown()
        try heads?.finish()
    }
}
