import CDirectSystem

/// An empty variable counts as unset. So does every variable of a setuid or setgid program, whose caller must not
/// choose its roots, its proxy or where its keys are logged.
package func environment(_ name: String) -> String? {
    direct_secure_getenv(name).map { String(systemText: $0) }.flatMap { $0.isEmpty ? nil : $0 }
}
