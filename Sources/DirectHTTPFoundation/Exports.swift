// `Data`, `Date` and the JSON coders. On Linux they come without the rest of Foundation and its 40 MB of ICU data.
// Apple's systems have only the one module.
#if canImport(FoundationEssentials)
    @_exported import FoundationEssentials
#else
    @_exported import Foundation
#endif
