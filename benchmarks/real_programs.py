"""The unmodified programs that the benchmarks of `record` run, each on two cores for well under a second.

Needs Open MPI, and Debian's lammps, lammps-data, gromacs and libomp5. Each function writes its input into the
current folder, and returns the command.
"""

import os
import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples" / "record"
POTENTIALS = Path("/usr/share/lammps/potentials")
MPIRUN = ["mpirun", "-np", "2"]
ON_ONE_NODE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMP_NUM_THREADS": "1",
}
os.environ.update(ON_ONE_NODE)


def lammps(name, steps, cells, units, lattice, *lines):
    box = f"region box block 0 {cells} 0 {cells} 0 {cells}", "create_box 1 box", "create_atoms 1 box"
    script = f"units {units}", f"lattice {lattice}", *box, *lines, f"run {steps}"
    Path(f"in.{name}").write_text("\n".join(script) + "\n")
    return [*MPIRUN, "lmp", "-in", f"in.{name}", "-log", "none", "-screen", "none"]


def melt(steps=300, cells=12):
    """LAMMPS: a Lennard-Jones liquid, with new neighbour lists every 20 steps."""
    forces = "mass 1 1", "pair_style lj/cut 2.5", "pair_coeff 1 1 1 1", "neigh_modify delay 0 every 20 check no"
    return lammps("melt", steps, cells, "lj", "fcc 0.8442", *forces, "velocity all create 1.44 1", "fix 1 all nve")


def copper(steps=120):
    """LAMMPS: an embedded-atom metal, which communicates in the middle of its forces."""
    forces = "pair_style eam", f"pair_coeff 1 1 {POTENTIALS / 'Cu_u3.eam'}", "neighbor 1.0 bin", "timestep 0.005"
    return lammps("copper", steps, 10, "metal", "fcc 3.615", *forces, "velocity all create 1600 1", "fix 1 all nve")


def silicon(steps=120):
    """LAMMPS: a three-body potential under a thermostat, which reduces in each step."""
    forces = "mass 1 28.06", "pair_style sw", f"pair_coeff * * {POTENTIALS / 'Si.sw'} Si", "neighbor 1.0 bin"
    motion = "velocity all create 1000 1", "fix 1 all nvt temp 1000 1000 0.1", "thermo 10"
    return lammps("silicon", steps, 8, "metal", "diamond 5.431", *forces, *motion)


def water(steps=120):
    """GROMACS: a box of water."""
    includes = "".join(f'#include "oplsaa.ff/{name}.itp"\n' for name in ("forcefield", "spce"))
    Path("topol.top").write_text(f"{includes}[ system ]\nwater\n[ molecules ]\n")
    Path("grompp.mdp").write_text(f"nsteps = {steps}\ncoulombtype = reaction-field\ngen-vel = yes\ngen-seed = 1\n")
    for step in ("solvate -cs spc216 -box 3.724 -o conf.gro -p topol.top", "grompp -maxwarn 2"):
        subprocess.run(["gmx", "-nobackup", *step.split()], check=True, capture_output=True)
    return [*MPIRUN, "gmx_mpi", "-quiet", "-nobackup", "mdrun", "-noconfout", "-dlb", "no"]


def chain(steps=40):
    """OpenMP tasks, built with plain GCC."""
    subprocess.run(["gcc", "-O2", "-fopenmp", "-o", "chain", EXAMPLES / "chain.c"], check=True)
    return ["env", "OMP_NUM_THREADS=2", "./chain", str(steps)]
