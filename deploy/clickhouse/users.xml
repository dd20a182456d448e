<clickhouse>
    <profiles>
        <reader>
            <readonly>1</readonly>
            <max_execution_time>60</max_execution_time>
            <max_memory_usage>2000000000</max_memory_usage>
            <max_bytes_before_external_group_by>700000000</max_bytes_before_external_group_by>
            <do_not_merge_across_partitions_select_final>1</do_not_merge_across_partitions_select_final>
            <constraints>
                <!-- Grafana's plugin sets this on every query. -->
                <max_execution_time>
                    <changeable_in_readonly/>
                </max_execution_time>
            </constraints>
        </reader>
    </profiles>
    <users>
        <default remove="remove"/>
        <spangate>
            <password from_env="CLICKHOUSE_COLLECTOR_PASSWORD"/>
            <profile>default</profile>
            <networks>
                <ip>::/0</ip>
            </networks>
            <grants>
                <query>GRANT ALL ON spangate.*</query>
                <query>GRANT SELECT ON system.parts</query>
            </grants>
        </spangate>
        <!-- Grafana. It reads figures, and not `contents`, where prompts and answers are. -->
        <reader>
            <password from_env="CLICKHOUSE_READER_PASSWORD"/>
            <profile>reader</profile>
            <networks>
                <ip>::/0</ip>
            </networks>
            <grants>
                <query>GRANT SELECT ON spangate.spans</query>
                <query>GRANT SELECT ON spangate.events</query>
                <query>GRANT SELECT ON spangate.alerts</query>
                <query>GRANT SELECT ON spangate.verdicts</query>
                <query>GRANT SELECT ON spangate.sampled_runs</query>
                <query>GRANT SELECT ON spangate.rollup_hours</query>
                <query>GRANT SELECT ON spangate.span_rollups</query>
                <query>GRANT SELECT ON spangate.run_rollups</query>
                <query>GRANT SELECT ON spangate.stamp_rollups</query>
                <query>GRANT SELECT ON spangate.figures</query>
                <query>GRANT SELECT ON spangate.production</query>
                <query>GRANT SELECT ON spangate.runs</query>
                <query>GRANT SELECT ON spangate.run_metrics</query>
                <query>GRANT SELECT ON spangate.call_metrics</query>
                <query>GRANT SELECT ON spangate.latency_metrics</query>
                <query>GRANT SELECT ON spangate.tool_metrics</query>
                <query>GRANT SELECT ON spangate.stamp_changes</query>
                <query>GRANT SELECT ON spangate.launch_pairs</query>
                <query>GRANT SELECT ON spangate.launch_metrics</query>
                <query>GRANT SELECT ON spangate.experiment_variants</query>
                <query>GRANT SELECT ON spangate.alert_list</query>
                <query>GRANT SELECT ON spangate.run_signals</query>
                <query>GRANT SELECT ON spangate.signal_metrics</query>
                <query>GRANT SELECT ON spangate.outcome_reports</query>
                <query>GRANT SELECT ON spangate.outcome_metrics</query>
            </grants>
        </reader>
    </users>
</clickhouse>
