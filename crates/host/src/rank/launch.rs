//! What MPI's launchers and Slurm tell a process through its environment.

use super::Place;

/// One of the processes that a launcher has started together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Among all of them, and among those on this machine.
    pub world: Place,
    pub local: Place,
    /// Letters and digits that tell the job from others. Not every launcher has any.
    pub job: String,
}

/// The names of a launcher's variables.
struct Launcher {
    world: [&'static str; 2],
    local: [&'static str; 2],
    job: &'static [&'static str],
}

/// Slurm is last, because the others also run within its jobs.
const LAUNCHERS: [Launcher; 3] = [
    Launcher {
        world: ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        local: ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
        job: &["PMIX_NAMESPACE"],
    },
    // Hydra, which starts MPICH and its relatives.
    Launcher {
        world: ["PMI_RANK", "PMI_SIZE"],
        local: ["MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
        job: &[],
    },
    // Only `srun` sets those of a step. A batch script has the others too, and is no rank.
    Launcher {
        world: ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
        local: ["SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"],
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
];

impl Launch {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name| variable(name)?.parse().ok();
        let node = number("SLURM_NODEID").unwrap_or(0);
        let place = |[index, count]: [&'static str; 2]| {
            Place::new(number(index)?, count_on(node, &variable(count)?)?)
        };
        LAUNCHERS.iter().find_map(|launcher| {
            let mut job: String = launcher.job.iter().filter_map(|name| variable(name)).collect();
            job.retain(|letter| letter.is_ascii_alphanumeric());
            Some(Self { world: place(launcher.world)?, local: place(launcher.local)?, job })
        })
    }
}

/// A plain number, or a node's entry in one of Slurm's lists, such as `4(x3),2`.
fn count_on(mut node: usize, list: &str) -> Option<usize> {
    if let Ok(count) = list.parse() {
        return Some(count);
    }
    for run in list.split(',') {
        let (count, nodes) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return count.parse().ok(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &str) -> Option<([usize; 4], String)> {
        let pairs = || variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        let Launch { world, local, job } =
            Launch::read(|name| Some(pairs().find(|pair| pair.0 == name)?.1.into()))?;
        Some(([world.index, world.count, local.index, local.count], job))
    }

    #[test]
    fn each_launcher_is_read_and_the_innermost_counts() {
        let step = "SLURM_PROCID=13 SLURM_STEP_NUM_TASKS=14 SLURM_LOCALID=1 SLURM_JOB_ID=77 \
                    SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=4(x3),2";
        assert_eq!(read(&format!("{step} SLURM_NODEID=3")), Some(([13, 14, 1, 2], "770".into())));
        assert_eq!(read(&format!("{step} SLURM_NODEID=2")).unwrap().0[3], 4);
        let hydra = "PMI_RANK=5 PMI_SIZE=6 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=3";
        assert_eq!(read(&format!("{step} {hydra}")), Some(([5, 6, 2, 3], String::new())));
        let open = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=0 \
                    OMPI_COMM_WORLD_LOCAL_SIZE=1 PMIX_NAMESPACE=../a-9@1";
        assert_eq!(read(&format!("{step} {open}")), Some(([1, 8, 0, 1], "a91".into())));
    }

    #[test]
    fn a_batch_script_and_nonsense_are_no_rank() {
        for variables in [
            "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0 SLURM_TASKS_PER_NODE=8 SLURM_NODEID=0",
            "PMI_RANK=0 PMI_SIZE=2 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=2",
            "PMI_RANK=0 PMI_SIZE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=0",
            "PMI_RANK=-1 PMI_SIZE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2(x",
        ] {
            assert_eq!(read(variables), None, "{variables}");
        }
    }
}
