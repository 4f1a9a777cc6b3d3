import type { JSX } from "preact";
import { go, useAddress } from "./address";
import type { Answers } from "./answers";
import { Failures } from "./overview";
import { Awaited, Card, Choice, RankChoice, Tick } from "./parts";
import { ReportView } from "./report";
import { useAnswer } from "./requests";
import { Timeline } from "./timeline";

export function ProfileView(props: {
  summary: Answers["summary"];
  hasReference: boolean;
}): JSX.Element {
  const { by = "whole", flat, only, more_profile: more } = useAddress();
  const profile = useAnswer("profile", { by, flat, only, more });
  const speedUps = profile.answer?.speed_ups;
  return (
    <>
      <Failures summary={props.summary} />
      {speedUps && (
        <Card name="Against the reference" wide>
          {"failure" in speedUps ? (
            <p class="quiet">{speedUps.failure}</p>
          ) : (
            <ReportView report={speedUps} name="profile" />
          )}
        </Card>
      )}
      <Card name="Stages" wide>
        <div class="controls">
          <Choice
            label="A table for"
            value={by}
            options={["whole", "rank", "thread"]}
            nameOf={(each) => (each === "whole" ? "the whole run" : `each ${each}`)}
            onChange={(each) => go({ by: each })}
          />
          <RankChoice ranks={profile.answer?.ranks ?? props.summary.ranks} />
          <Tick name="flat" label="By name, not as a tree" />
        </div>
        <Awaited pending={profile}>
          {({ report }) => <ReportView report={report} name="profile" />}
        </Awaited>
      </Card>
      {profile.answer && <Timeline of="run" />}
      {profile.answer && props.hasReference && <Timeline of="reference" />}
    </>
  );
}
