"""Certificates for servers on loopback."""

import subprocess

from tests.support.programs import require


def certify(folder, name, signer=None, password=None):
    """A signed certificate is for 127.0.0.1 alone, so `localhost` is a wrong host name."""
    command = [require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-days", "2"]
    command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    command += ["-passout", f"pass:{password}"] if password else ["-nodes"]
    if signer:
        command += ["-CA", f"{signer}.crt", "-CAkey", f"{signer}.key"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
