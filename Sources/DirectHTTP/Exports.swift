// The lower layers hold some of the public types, and users import only this module.
@_exported import DirectHTTPCore
@_exported import DirectHTTPTransport
