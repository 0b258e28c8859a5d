@_exported import DirectHTTP
