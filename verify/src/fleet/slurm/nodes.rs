//! Which nodes can serve a job, going by `sinfo`.

use crate::fleet::{Demand, Runner, SlurmConfig};

/// One line for each node and partition.
pub(super) const SINFO: [&str; 4] = ["--all", "--Node", "--noheader", "--format=%N|%P|%T|%f|%G"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Node {
    pub name: String,
    partition: String,
    default_partition: bool,
    state: String,
    features: Vec<String>,
    /// Each type, if it has one, and how many.
    gpus: Vec<(Option<String>, u32)>,
}

pub(super) fn parse(listing: &str) -> Vec<Node> {
    let node = |line: &str| {
        let [name, partition, state, features, gres] =
            line.trim().split('|').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Node {
            name: name.to_owned(),
            partition: partition.trim_end_matches('*').to_owned(),
            default_partition: partition.ends_with('*'),
            state: state.to_owned(),
            features: features.split(',').map(str::to_owned).collect(),
            gpus: gres.split(',').filter_map(gpus).collect(),
        })
    };
    listing.lines().filter_map(node).collect()
}

/// Reads `gpu:4`, `gpu:h100:8` or `gpu:h100:8(S:0-1)`.
fn gpus(resource: &str) -> Option<(Option<String>, u32)> {
    let resource = resource.split('(').next()?.strip_prefix("gpu:")?;
    Some(match resource.rsplit_once(':') {
        Some((kind, count)) => (Some(kind.to_owned()), count.parse().ok()?),
        None => (None, resource.parse().ok()?),
    })
}

impl SlurmConfig {
    pub(super) fn partition(&self, demand: &Demand) -> Option<&str> {
        if demand.gpu.is_some() { &self.gpu_partition } else { &self.cpu_partition }.as_deref()
    }

    pub(super) fn gres(&self, demand: &Demand) -> String {
        let kind = self.gpu_type(demand).map(|kind| format!(":{kind}")).unwrap_or_default();
        format!("gpu{kind}:{}", demand.gpus())
    }

    fn gpu_type(&self, demand: &Demand) -> Option<String> {
        let model = demand.gpu.as_ref()?.model.as_ref()?;
        let mapped = self.gpu_types.iter().find(|(name, _)| name.eq_ignore_ascii_case(model));
        Some(mapped.map_or_else(|| model.to_ascii_lowercase(), |(_, kind)| kind.clone()))
    }
}

impl Node {
    pub fn gpu_count(&self, kind: Option<&str>) -> u32 {
        let fit = self.gpus.iter().filter(|(own, _)| kind.is_none() || own.as_deref() == kind);
        fit.map(|(_, count)| count).sum()
    }

    pub fn serves(&self, demand: &Demand, config: &SlurmConfig) -> bool {
        let in_partition = config.partition(demand).map_or(self.default_partition, |names| {
            names.split(',').any(|name| name == self.partition)
        });
        in_partition
            && demand.features.iter().all(|feature| self.features.contains(feature))
            && self.gpu_count(config.gpu_type(demand).as_deref()) >= demand.gpus()
    }

    pub fn runner(&self) -> Runner {
        let kinds = self.gpus.iter().map(|(kind, count)| match kind {
            Some(kind) => format!("gpu:{kind}:{count}"),
            None => format!("gpu:{count}"),
        });
        let kinds = kinds.collect::<Vec<_>>().join(",");
        // A star marks a node that does not answer.
        let out = self.state.ends_with('*')
            || ["down", "drain", "fail", "inval"].iter().any(|word| self.state.starts_with(word));
        Runner {
            name: self.name.clone(),
            hardware: if kinds.is_empty() { "no GPU".into() } else { kinds },
            fault: out.then(|| format!("Slurm says it is {}", self.state)),
            quarantined: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::GpuNeed;

    const LISTING: &str = "\
c1|cpu*|idle|(null)|(null)
c2|cpu*|down*|arm64|(null)
g1|gpu|mixed|nvlink,arm64|gpu:h100:8(S:0,1),shard:h100:32
g2|gpu|drained|(null)|gpu:nvidia_l4:1,gpu:t4:2
g3|gpu|idle~|(null)|gpu:2
";

    #[test]
    fn a_node_serves_what_its_partition_features_and_devices_allow() {
        let config = "shared = '/s'\ngpu_partition = 'gpu'\ngpu_types.L4 = 'nvidia_l4'";
        let config: SlurmConfig = toml::from_str(config).unwrap();
        let need = |model: &str, count| {
            Some(GpuNeed { model: Some(model.to_owned()).filter(|model| model != "any"), count })
        };
        for (gpu, feature, expected) in [
            (None, None, "c1 c2"),
            (None, Some("arm64"), "c2"),
            (need("any", 1), None, "g1 g2 g3"),
            (need("any", 3), None, "g1 g2"),
            (need("H100", 8), Some("nvlink"), "g1"),
            (need("h100", 9), None, ""),
            (need("l4", 1), None, "g2"),
            (need("t4", 1), Some("arm64"), ""),
        ] {
            let demand = Demand { gpu, features: feature.map(str::to_owned).into_iter().collect() };
            let fit = parse(LISTING).into_iter().filter(|node| node.serves(&demand, &config));
            let names: Vec<_> = fit.map(|node| node.name).collect();
            assert_eq!(names.join(" "), expected, "{demand:?}");
        }
    }

    #[test]
    fn down_and_drained_nodes_are_out_and_sleeping_ones_are_not() {
        let out: Vec<_> = parse(LISTING).iter().map(|node| node.runner().fault.is_some()).collect();
        assert_eq!(out, [false, true, false, true, false]);
    }
}
