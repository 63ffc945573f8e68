rule examine:
    """Read one file. Its key stands in for an input, so that a missing file stops nothing."""
    output:
        OUTPUT / "examined" / "{key}.pickle",
    log:
        OUTPUT / "logs" / "{key}.log",
    threads: config["threads"]
    resources:
        mem_mb=2000,
    shell:
        "{STEPS:q} examine {OPTIONS:q} {wildcards.key} {threads} {output:q} 2> {log:q}"


rule gather:
    """Compare replicates, and write the tables and the report."""
    input:
        examined=[OUTPUT / "examined" / f"{key}.pickle" for key in KEYS],
        sheet=config["sheet"],
    output:
        OUTPUT / "ages.tsv",
        OUTPUT / "report.html",
        OUTPUT / "run.json",
    log:
        OUTPUT / "logs" / "gather.log",
    params:
        options=lambda wildcards: OPTIONS,
    resources:
        mem_mb=4000,
    shell:
        "{STEPS:q} gather {params.options:q} {OUTPUT:q} 2> {log:q}"
