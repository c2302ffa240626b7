"""A Slurm cluster of one node with one CPU, on loopback and without accounting."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.utils.project import wait_until

# A job in `high` preempts one in `low`, which Slurm requeues unless the job forbids it.
_CONFIG_TEMPLATE = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MinJobAge=3600
MailProg=/bin/true
StateSaveLocation={directory}
SlurmdSpoolDir={directory}
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=1 RealMemory=8000
PartitionName=low Nodes=node PriorityTier=1 MaxTime=60 Default=YES
PartitionName=high Nodes=node PriorityTier=2
"""


def run_slurm_command(*command):
    return subprocess.check_output(list(map(str, command)), text=True).strip()


@contextmanager
def start_slurm_cluster(directory):
    """Set `SLURM_CONF` to a new cluster in the block, and yield the processes of its daemons."""
    search_path = f"{os.environ['PATH']}:/usr/sbin"
    programs = [shutil.which(name, path=search_path) for name in ("slurmctld", "slurmd", "sbatch")]
    if not all(programs):
        pytest.skip("needs Slurm: apt-get install slurmctld slurmd slurm-client")
    host = socket.gethostname()
    if socket.gethostbyname(host) != "127.0.0.1":
        pytest.skip("Slurm listens on the host name's address, which must be 127.0.0.1")
    with socket.create_server((host, 0)) as first, socket.create_server((host, 0)) as second:
        ports = first.getsockname()[1], second.getsockname()[1]
    config = _CONFIG_TEMPLATE.format(
        host=host.partition(".")[0], ports=ports, user=getpass.getuser(), directory=directory
    )
    (directory / "slurm.conf").write_text(config)
    with pytest.MonkeyPatch.context() as monkeypatch, ExitStack() as stack:
        for name in list(os.environ):
            if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("SLURM_CONF", str(directory / "slurm.conf"))
        daemons = []
        for command in [programs[0], "-D"], [programs[1], "-D", "-N", "node"]:
            daemons.append(stack.enter_context(subprocess.Popen(command, cwd=directory)))
            stack.callback(daemons[-1].terminate)
        wait_until(lambda: run_slurm_command("sinfo", "--noheader", "--format=%t") == "idle", 30)
        stack.callback(wait_until, lambda: not run_slurm_command("squeue", "--noheader"))
        stack.callback(run_slurm_command, "scancel", f"--user={os.getuid()}")
        yield daemons
