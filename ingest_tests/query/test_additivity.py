from ingest_tests.support.queries import run_query

SPEND_CSV = "campaign,Currency code,spend,clicks\na,USD,10,1\na,EUR,20,2\nb,USD,5,4\nb,usd,3,4\nb,EUR,0,0\n"


def read_aggregates(workspace):
    rows = workspace.run_sql("select name, role, aggregate from _ingest.fields where source = 'feed'")
    return {name: (role, aggregate) for name, role, aggregate in rows}


def test_money_and_its_ratios_are_null_across_currencies(workspace):
    workspace.write_source(ratios={"cpc": "coalesce(spend, 0) / clicks", "doubled": "coalesce(cpc, 0) * 2"})
    workspace.load_content(SPEND_CSV)
    assert run_query(workspace, by=["campaign"]) == [("a", None, 3, None, None), ("b", 8, 8, 1, 2)]
    assert run_query(workspace, by=["currency code"], metrics=["spend"]) == [("EUR", 20), ("USD", 15), ("usd", 3)]
    assert read_aggregates(workspace)["spend"] == ("metric", "sum_by_currency")


def test_explicit_sum_ignores_currencies(workspace):
    workspace.write_source(columns={"spend": {"aggregate": "sum"}})
    workspace.load_content(SPEND_CSV)
    assert run_query(workspace) == [(38, 11)]


def test_each_amount_uses_its_own_currency_column(workspace):
    header = "currency,budget_currency,budget,netto,amount_usd,conversions,total"
    workspace.load_content(f"{header}\nUSD,USD,1,1.5,1,0.5,1\nEUR,USD,2,2.5,2,0.5,2\n")
    assert run_query(workspace) == [(3, None, 3, 1, None)]


def test_blend_ratio_is_null_if_its_sources_differ_in_currency(workspace):
    sources = {"feed": {"campaign": "campaign"}, "sales": {"campaign": "campaign"}}
    workspace.write_settings(blends={"both": {"sources": sources, "ratios": {"roas": "revenue / spend"}}})
    workspace.load_content(SPEND_CSV + "c,USD,2,1\n")
    workspace.load_content("campaign,currency,revenue\na,USD,60\nb,USD,16\nc,KRW,9000\n", source="sales")
    expected = [("a", None, 60, None), ("b", 8, 16, 2), ("c", 2, 9000, None)]
    assert run_query(workspace, "both", by=["campaign"], metrics=["spend", "revenue", "roas"]) == expected
    assert workspace.run_sql('select campaign, spend, revenue, roas from "both" order by all') == expected


def test_names_and_keys_determine_role_and_aggregate(workspace):
    names_by_expectation = {
        ("metric", "single"): ["Impression share", "qualityScore", "rank", "position"],
        ("breakdown", "single"): ["store", "Year", "model_year", "week", "hour of day", "Order number", "연도"],
        ("metric", "sum"): ["shares", "revenue last year", "hours", "number of orders", "7 day clicks", "spend"],
    }
    expected = {name: expectation for expectation, names in names_by_expectation.items() for name in names}
    workspace.write_source(unique_key=["store"], header_row=1)
    workspace.load_content(",".join(expected) + "\n" + ",".join(["2026"] * len(expected)) + "\n")
    assert read_aggregates(workspace) == expected


def test_unit_prices_and_entity_numbers_do_not_sum(workspace):
    names_by_expectation = {
        ("metric", "single"): ["Unit price", "unitCost", "list_price", "Einzelpreis", "판매단가"],
        ("breakdown", "single"): ["Store", "Branch #", "customer"],
        ("metric", "sum"): ["Stores", "Store visits", "Shop $", "Units", "Ad unit cost", "Total price"],
    }
    expected = {name: expectation for expectation, names in names_by_expectation.items() for name in names}
    workspace.write_source(header_row=1)
    workspace.load_content(",".join(expected) + "\n" + ",".join(["101"] * len(expected)) + "\n")
    assert read_aggregates(workspace) == expected
    assert set(workspace.get_column_types().values()) == {"BIGINT"}


def test_query_explains_only_the_blank_aggregates(workspace):
    workspace.load_content("k,currency,spend,ctr\na,USD,1,0.1\nb,EUR,2,0.2\n")
    output = workspace.run_command("query", "feed")
    assert "'ctr':" in output
    assert "'spend':" in output
    assert "blank" not in workspace.run_command("query", "feed", "--by", "k")
