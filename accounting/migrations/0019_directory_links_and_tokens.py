from django.conf import settings
from django.db import migrations, models

import accounting.imports.sources.encryption
import scheduler.models.fields


def keep_subjects_exact(apps, schema_editor):
    """Put back the collation, which Django drops on MySQL when it allows NULL. `ab` is not `AB`."""
    if schema_editor.connection.vendor == "mysql":
        schema_editor.execute(
            "ALTER TABLE accounting_directoryaccount MODIFY subject varchar(255) COLLATE utf8mb4_bin NULL"
        )


class Migration(migrations.Migration):
    dependencies = [
        ("accounting", "0018_marks_of_forgotten_people"),
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="directoryaccount",
            name="one_user_a_subject",
        ),
        migrations.AddField(
            model_name="idempotencykey",
            name="body_digest",
            field=models.CharField(blank=True, help_text="Blank in a key stored by 0.2.0.", max_length=64),
        ),
        migrations.AddField(
            model_name="apitoken",
            name="reminded_at",
            field=models.DateTimeField(editable=False, help_text="Of its coming end, by e-mail.", null=True),
        ),
        migrations.AddField(
            model_name="directoryaccount",
            name="asked_at",
            field=models.DateTimeField(help_text="When it was last asked without a sign-in.", null=True),
        ),
        migrations.AddField(
            model_name="directoryaccount",
            name="confirmed_at",
            field=models.DateTimeField(help_text="When the directory last told their groups.", null=True),
        ),
        migrations.AddField(
            model_name="directoryaccount",
            name="is_gone",
            field=models.BooleanField(default=False, help_text="The directory has removed or disabled them."),
        ),
        migrations.AddField(
            model_name="directoryaccount",
            name="is_provisional",
            field=models.BooleanField(
                default=False,
                help_text="Made by 0.2.0, which stored an LDAP login, or a subject without its issuer.",
            ),
        ),
        migrations.AddField(
            model_name="directoryaccount",
            name="issuer",
            field=scheduler.models.fields.NameField(
                blank=True,
                help_text="The provider's, or the LDAP attribute that holds the subject.",
                max_length=255,
            ),
        ),
        migrations.AddField(
            model_name="directoryaccount",
            name="refresh_token",
            field=accounting.imports.sources.encryption.EncryptedTextField(blank=True),
        ),
        migrations.AddField(
            model_name="directoryaccount",
            name="roles",
            field=models.ManyToManyField(
                help_text="Those that the directory gave.", related_name="+", to="auth.group"
            ),
        ),
        migrations.AlterField(
            model_name="directoryaccount",
            name="source",
            field=models.CharField(choices=[("ldap", "LDAP"), ("oidc", "OpenID Connect")], max_length=8),
        ),
        migrations.AlterField(
            model_name="directoryaccount",
            name="subject",
            field=scheduler.models.fields.NameField(
                help_text="None while the account waits for its first sign-in.", max_length=255, null=True
            ),
        ),
        migrations.RunPython(keep_subjects_exact, migrations.RunPython.noop, atomic=False),
        migrations.AddConstraint(
            model_name="directoryaccount",
            constraint=models.UniqueConstraint(
                fields=("source", "issuer", "subject"), name="one_user_an_identity"
            ),
        ),
    ]
